#!/bin/sh
# Create a project in /var/lib/aldaemon/NAME and start its service.
#
#   add-project.sh NAME POOL [OPTION...]   takes the options of `aldaemon init`
#   add-project.sh NAME BACKUP             restores a folder that `aldaemon backup` wrote
#
# A token in ALDAEMON_TOOL_TOKEN becomes the service's credential for its annotation tool.
set -eu
here=$(dirname "$(realpath "$0")")
# shellcheck source=deploy/common.sh
. "$here/common.sh"

[ $# -ge 2 ] || fail "usage: add-project.sh NAME POOL [OPTION...] | NAME BACKUP"
need_root
name=$1 source=$2 folder=$PROJECTS/$1
shift 2
check_name "$name"
[ -s "$SECRETS/service.redis-url" ] || fail "run install.sh first"
[ ! -e "$folder" ] || fail "$folder already exists"
[ -f "$source" ] || [ -f "$source/aldaemon.toml" ] || fail "$source is neither a pool file nor a backup"
umask 077

mkdir "$folder"
trap 'rm -rf "$folder"' EXIT
# Whatever is copied here later is readable by the service, and by nobody else.
setfacl --default --modify user:aldaemon:rwX,group::-,other::- "$folder"
if [ -d "$source" ]; then
    cp -R --preserve=timestamps "$source/." "$folder"
    chown -R aldaemon: "$folder"
else
    pool=$folder/$(basename "$source")
    cp "$source" "$pool"
    chown -R aldaemon: "$folder"
    (cd "$folder" && runuser -u aldaemon -- \
        /opt/aldaemon/bin/aldaemon init "$folder" --pool "$pool" "$@" >/dev/null)
fi
trap - EXIT

install -d -m 750 -g aldaemon "$SECRETS/$name"
[ -e "$SECRETS/$name/redis-url" ] ||
    install -m 640 -g aldaemon "$SECRETS/service.redis-url" "$SECRETS/$name/redis-url"
[ -z "${ALDAEMON_TOOL_TOKEN:-}" ] ||
    echo "$ALDAEMON_TOOL_TOKEN" | install -m 640 -g aldaemon /dev/stdin "$SECRETS/$name/tool-token"
systemctl enable "aldaemon@$name"
if_booted start "aldaemon@$name"
echo "Created $folder. To see its progress, run: sudo -u aldaemon aldaemon status $folder"
