# shellcheck shell=sh disable=SC2034
# Variables and functions for the scripts in this folder. Each script sets `here` first.

PROJECTS=/var/lib/aldaemon
SECRETS=/etc/aldaemon
ACL=/etc/redis/aldaemon.acl
REDIS=redis-server@aldaemon
: "${here:?}"

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

need_root() {
    [ "$(id -u)" = 0 ] || fail "run this as root"
}

# The name is used for a folder, a systemd unit and a socket, whose path must be short.
check_name() {
    printf %s "$1" | LC_ALL=C grep -Eqxz '[A-Za-z0-9_][A-Za-z0-9_.-]{0,47}' ||
        fail "a name should be 1 to 48 ASCII letters, digits, '.', '_' or '-', got '$1'"
}

new_secret() {
    od -An -N20 -tx1 /dev/urandom | tr -d ' \n'
}

# redis_user ACL_FILE HOST ROLE USER [PROJECT]: add or replace the user, and print its URL.
redis_user() (
    file=$1 host=$2 password=$(new_secret)
    shift 2
    line=$(echo "$password" | "$here/redis/acl-line.sh" "$@")
    cp -p "$file" "$file.new"
    { awk -v user="$2" '$2 != user' "$file" && echo "$line"; } >"$file.new"
    mv "$file.new" "$file"
    echo "redis://$2:$password@$host:6380/0"
)

# In a chroot or an image that is being built, units are enabled and start at the next boot.
if_booted() {
    if [ -d /run/systemd/system ]; then systemctl "$@"; fi
}
