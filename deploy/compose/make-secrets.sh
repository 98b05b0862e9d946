#!/bin/sh
# Write the passwords and tokens that compose.yaml needs into secrets/ beside it.
#
#   make-secrets.sh EMAIL   the address of Label Studio's first user
set -eu
here=$(dirname "$(dirname "$(realpath "$0")")")
# shellcheck source=deploy/common.sh
. "$here/common.sh"

[ $# = 1 ] || fail "usage: make-secrets.sh EMAIL"
folder=$here/compose/secrets
[ ! -e "$folder" ] || fail "$folder already exists"

# The folder is private. The files must be readable, since the containers run as other users.
umask 022
mkdir -m 700 "$folder"
cd "$folder"
echo "user default off" >aldaemon.acl
for role in service worker; do
    redis_user aldaemon.acl redis "$role" "$role" >"$role.redis-url"
done
new_secret >tool-token
cat >label-studio.env <<END
LABEL_STUDIO_USERNAME=$1
LABEL_STUDIO_PASSWORD=$(new_secret)
LABEL_STUDIO_USER_TOKEN=$(cat tool-token)
END
echo "Wrote $folder. Label Studio's password is in label-studio.env there."
