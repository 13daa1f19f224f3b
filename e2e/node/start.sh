#!/bin/sh
# Starts a real kubelet and containerd in a Docker container, as node `localhost`. Nothing is pulled: both images are
# made from this machine's files. The container ends by itself after ten minutes.
# usage: start.sh NAME KUBELET PORT, in a folder that holds `kubeconfig`
set -eu
name=$1 kubelet=$2 port=$3 here=$(dirname "$0")

programs="/bin/sh /bin/sleep /bin/cat"
libraries=$(ldd $programs | grep -o '/[^ :]*\.so[^ ]*' | sort -u)
tar --dereference --create $programs $libraries 2>/dev/null | docker import --change 'CMD ["/bin/sleep", "600"]' - "$name"
docker tag "$name" "portcullis.test/pod:$name"
docker save "portcullis.test/pod:$name" > pod.tar
docker rmi "$name" "portcullis.test/pod:$name"

mkdir -p root/etc root/tmp
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "root/$folder"; done
echo 'root:x:0:0::/:/bin/sh' > root/etc/passwd
tar --directory root --create . | docker import - "$name"

cat > containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "portcullis.test/pod:$name"
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
END
cat > kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
port: $port
healthzPort: 0
failSwapOn: false
makeIPTablesUtilChains: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
localStorageCapacityIsolation: false
evictionHard: {}
featureGates: {KubeletInUserNamespace: true}
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
END

docker run --detach --name "$name" --network host \
  --cap-add SYS_ADMIN --cap-add NET_ADMIN --cap-add SYS_PTRACE --cap-add DAC_READ_SEARCH \
  --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
  --tmpfs /var/lib:exec,dev --tmpfs /run:exec \
  --volume /usr:/usr:ro --volume "$PWD:/node:ro" --volume "$kubelet:/kubelet:ro" --volume "$here/inside.sh:/inside.sh:ro" \
  "$name" /usr/bin/timeout 600 /bin/sh /inside.sh
