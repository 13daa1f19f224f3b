#!/bin/sh
# Starts a real kubelet and containerd in a Docker container, as node `localhost`. The container ends by itself after
# ten minutes.
# usage: start.sh NAME KUBELET PORT, in a folder that holds `kubeconfig`
set -eu
name=$1 kubelet=$2 port=$3 here=$(dirname "$(realpath "$0")")
. "$here/host.sh"

make_images
write_configuration <<END
address: 127.0.0.1
port: $port
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
END
run_node 600 inside.sh --network host --volume "$kubelet:/kubelet:ro"
