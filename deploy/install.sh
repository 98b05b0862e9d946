#!/bin/sh
# Install or upgrade aldaemon on a Debian host, from the checkout that contains this script.
#
#   install.sh                 installs the program, its user, its units and its Redis server
#   install.sh --worker-host   installs the same, without Redis
#   install.sh --torch         also installs PyTorch, for fine-tuning
set -eu
here=$(dirname "$(realpath "$0")")
# shellcheck source=deploy/common.sh
. "$here/common.sh"

with_redis=yes extra=
for option in "$@"; do
    case $option in
    --worker-host) with_redis= ;;
    --torch) extra=torch ;;
    *) fail "usage: install.sh [--worker-host] [--torch]" ;;
    esac
done
need_root
umask 022
checkout=$(dirname "$here")

install_packages() {
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        acl ca-certificates python3-venv systemd ${with_redis:+redis-server}
}

add_user() {
    getent passwd aldaemon >/dev/null ||
        useradd --system --user-group --home-dir "$PROJECTS" --shell /usr/sbin/nologin aldaemon
    install -d -m 711 "$PROJECTS"
    install -d -m 750 -g aldaemon "$SECRETS"
    install -d -m 700 -o aldaemon -g aldaemon /var/cache/aldaemon /var/backups/aldaemon
    # This lets commands that are run by hand find the encoders that the service downloaded.
    ln -sfn /var/cache/aldaemon "$PROJECTS/.cache"
}

install_program() {
    # Processes import and compile code as they need it, so stop them before replacing it.
    running=$(if_booted list-units --plain --no-legend --state=active,activating \
        'aldaemon@*' 'aldaemon-worker*' | cut -d " " -f 1)
    # shellcheck disable=SC2086
    [ -z "$running" ] || systemctl stop $running
    "$here/install-program.sh" /usr/bin/python3 /opt/aldaemon "$extra"
    ln -sf /opt/aldaemon/bin/aldaemon /usr/local/bin/aldaemon
    install -m 644 "$checkout"/systemd/*.service /etc/systemd/system/
    if_booted daemon-reload
    # shellcheck disable=SC2086
    [ -z "$running" ] || systemctl start $running
}

set_up_redis() {
    install -d -m 750 -o redis -g redis /var/lib/redis/aldaemon
    [ -e /etc/redis/redis-aldaemon.conf ] ||
        printf '\ndir /var/lib/redis/aldaemon\n' | cat "$here/redis/aldaemon.conf" - |
        install -m 640 -g redis /dev/stdin /etc/redis/redis-aldaemon.conf
    [ -e "$ACL" ] || echo "user default off" | install -m 640 -g redis /dev/stdin "$ACL"
    for role in service worker; do
        [ -s "$SECRETS/$role.redis-url" ] ||
            (umask 077 && redis_user "$ACL" 127.0.0.1 "$role" "$role" >"$SECRETS/$role.redis-url")
    done
    systemctl enable "$REDIS"
    if_booted start "$REDIS"
}

install_packages
add_user
[ -z "$with_redis" ] || set_up_redis
install_program
echo "Installed $(/opt/aldaemon/bin/aldaemon --version)."
