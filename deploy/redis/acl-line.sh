#!/bin/sh
# Print one line of a Redis ACL file. The password is read from standard input and hashed.
#
#   acl-line.sh service USER        the daemon and its local workers
#   acl-line.sh worker USER         workers on other hosts, which may not use the streams
#   acl-line.sh tool USER PROJECT   an annotation tool, which may use only the project's streams
set -eu

usage() {
    echo "usage: acl-line.sh service USER | worker USER | tool USER PROJECT  < PASSWORD" >&2
    exit 2
}

# A space or a wildcard in a name would widen the rule.
case "${2:-}${3:-}" in "" | *[][[:space:]*?\\\(\)]*) usage ;; esac

case "$1:$#" in
service:2)
    rules="~aldaemon:* ~rq:* &aldaemon:* +@all -@dangerous +info +config|get"
    ;;
worker:2)
    rules="~rq:* &aldaemon:*:workers +@all -@dangerous +info"
    ;;
tool:3)
    # XRANGE on the inbound stream shows whether an entry has been acknowledged.
    inbound="~aldaemon:$3:annotations +xadd +xrange +xlen"
    reading="+xread +xrange +xrevrange +xlen +xinfo|stream"
    groups="+xgroup +xreadgroup +xack +xpending +xclaim +xautoclaim"
    outbound="(~aldaemon:$3:events $reading $groups) (~aldaemon:$3:open $reading)"
    rules="-@all +ping +hello +client|setname ($inbound) $outbound"
    ;;
*) usage ;;
esac

read -r password || [ -n "$password" ] || usage
[ -n "$password" ] || usage
hash=$(printf %s "$password" | sha256sum | cut -d " " -f 1)
echo "user $2 on #$hash resetchannels $rules"
