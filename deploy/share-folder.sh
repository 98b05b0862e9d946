#!/bin/sh
# Let another user write to a project's labelled/ and read its batches/, and nothing else in it.
#
#   share-folder.sh DIR USER   USER is a name or a number
#
# Default ACLs override the umask, so that each user can read the files that the other writes.
set -eu
if [ $# != 2 ] || [ ! -f "$1/aldaemon.toml" ]; then
    echo "usage: share-folder.sh DIR USER, where DIR is a project" >&2
    exit 2
fi
cd "$1"
owner=$(stat -c %u .)
for folder in labelled batches state; do
    [ -d "$folder" ] || install -d -o "$owner" -g "$(stat -c %g .)" -m 700 "$folder"
done

# The user may pass through DIR, so nothing in it may be open to other users.
find . -maxdepth 1 ! -type l -exec chmod o= {} +
setfacl --modify "user:$2:x,default:other::-" .
setfacl --recursive --physical --modify "user:$2:rX,default:user:$2:rX" batches
setfacl --recursive --physical \
    --modify "user:$2:rwX,default:user:$2:rwX,user:$owner:rwX,default:user:$owner:rwX" labelled
