# shellcheck shell=sh
# What start.sh and cluster.sh share outside the container. Sourced, with $name and $here set.
# shellcheck disable=SC2154

# Nothing is pulled: pod.tar and the node's own image $name are made from this machine's files.
make_images() {
  programs="/bin/sh /bin/sleep /bin/cat"
  # shellcheck disable=SC2046,SC2086
  tar --dereference --create $programs $(ldd $programs | grep -o '/[^ :]*\.so[^ ]*' | sort -u) 2>/dev/null |
    docker import --change 'CMD ["/bin/sleep", "3600"]' - "portcullis.test/pod:$name"
  docker save "portcullis.test/pod:$name" > pod.tar
  docker rmi "portcullis.test/pod:$name"

  mkdir -p root/etc root/tmp root/var
  for folder in bin sbin lib lib64; do ln -s "usr/$folder" "root/$folder"; done
  ln -s ../run root/var/run
  echo 'root:x:0:0::/:/bin/sh' > root/etc/passwd
  tar --directory root --create . | docker import - "$name"
}

# Writes containerd.toml, and kubelet.yaml with standard input added to it.
write_configuration() {
  cat > containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "portcullis.test/pod:$name"
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.bin_dir = "/usr/lib/cni"
END
  cat > kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
healthzPort: 0
failSwapOn: false
makeIPTablesUtilChains: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
localStorageCapacityIsolation: false
evictionHard: {}
featureGates: {KubeletInUserNamespace: true}
$(cat)
END
}

# usage: run_node SECONDS SCRIPT [DOCKER OPTION...]
# The cgroup namespace keeps the pods' cgroups below the container's: other nodes don't see them, and they go with it.
run_node() {
  seconds=$1 script=$2
  shift 2
  # In Docker's own cgroup, all containers together would get one share of a busy machine.
  if [ "$(docker info --format '{{.CgroupDriver}}')" = cgroupfs ]; then
    set -- --cgroup-parent / --cpu-shares 3072 "$@"
  fi
  docker run --detach --name "$name" --cgroupns private \
    --cap-add SYS_ADMIN --cap-add NET_ADMIN --cap-add SYS_PTRACE --cap-add DAC_READ_SEARCH \
    --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --tmpfs /var/lib:exec,dev --tmpfs /run:exec \
    --volume /usr:/usr:ro --volume "$PWD:/node:ro" --volume "$here:/scripts:ro" "$@" \
    "$name" /usr/bin/timeout "$seconds" /bin/sh "/scripts/$script"
}
