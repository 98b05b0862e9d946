#!/bin/sh
# Let an annotation tool that runs as USER use a project, and print its Redis URL.
#
#   add-tool.sh NAME USER
#
# Running it again gives the tool a new password.
set -eu
here=$(dirname "$(realpath "$0")")
# shellcheck source=deploy/common.sh
. "$here/common.sh"

[ $# = 2 ] || fail "usage: add-tool.sh NAME USER"
need_root
check_name "$1"
check_name "$2"
[ -f "$PROJECTS/$1/aldaemon.toml" ] || fail "there is no project $PROJECTS/$1"

"$here/share-folder.sh" "$PROJECTS/$1" "$2"
# The streams use the name in aldaemon.toml, which may differ from the folder's name.
streams=$(/opt/aldaemon/bin/python -I -c '
import pathlib, sys, aldaemon.config
print(aldaemon.config.load_settings(pathlib.Path(sys.argv[1])).name)' "$PROJECTS/$1/aldaemon.toml")
redis_user "$ACL" 127.0.0.1 tool "$1+$2" "$streams"
# Redis reads its ACL file when it starts. The restart loses no data, and the daemons reconnect.
if_booted restart "$REDIS"
