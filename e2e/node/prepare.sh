# shellcheck shell=sh
# Makes the container fit for a kubelet. Sourced by its first script, before that starts any other process.
ln -s /dev/null /dev/kmsg

# The kubelet insists on these kernel settings. It is shown files that say so, and the machine's stay as they are.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp)
  echo "${setting#*=}" > "$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

for hierarchy in $(findmnt --list --noheadings --output TARGET --types cgroup,cgroup2); do
  mount -o remount,bind,rw "$hierarchy"
done
# The node's own programs share one group, so that on a busy machine the pods still get half of the node's CPU.
move_to() {
  mkdir "$1"
  for process in 1 $$; do echo "$process" > "$1/cgroup.procs"; done
}
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
  move_to /sys/fs/cgroup/node
  # In cgroup v2, only a group without processes can pass its controllers on.
  for controller in cpu cpuset memory pids; do echo "+$controller" > /sys/fs/cgroup/cgroup.subtree_control; done
else
  move_to /sys/fs/cgroup/cpu/node
fi
