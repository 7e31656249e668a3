#!/bin/bash
# Runs a command as the ranks of a cluster on this machine: each in a network namespace of its own,
# over TCP on a bridge that only they can see. It needs root, and leaves nothing behind.
# usage: namespaces.sh RANKS COMMAND...
set -euo pipefail
self=$(realpath "$0") subnet=10.77.0

if [[ $1 == --on ]]; then # as mpirun's ssh
  exec ip netns exec "$2" unshare --uts sh -c "hostname $2; ${*:3}"
elif [[ $1 != --inside ]]; then
  exec unshare --net --mount "$self" --inside "$@"
fi

mkdir -p /run/netns
mount -t tmpfs none /run/netns
ip link set lo up
ip link add switch up type bridge
ip address add $subnet.254/24 dev switch
hosts=()
for number in $(seq "$2"); do
  host=node$number hosts+=("$host")
  ip netns add "$host"
  ip link add "$host" up master switch type veth peer name eth0 netns "$host"
  ip -netns "$host" address add "$subnet.$number/24" dev eth0
  ip -netns "$host" link set eth0 up
  ip -netns "$host" link set lo up
done

export OMPI_MCA_mpi_yield_when_idle=${OMPI_MCA_mpi_yield_when_idle:-1}
IFS=,
exec mpirun --allow-run-as-root --bind-to none --timeout 1800 --host "${hosts[*]}" \
  --mca plm_rsh_agent "$self --on" --mca plm_rsh_no_tree_spawn 1 --mca if_base_do_not_resolve 1 \
  --leave-session-attached --mca pml ob1 --mca btl self,tcp --mca osc pt2pt \
  --mca btl_tcp_if_include $subnet.0/24 --mca oob_tcp_if_include $subnet.0/24 "${@:3}"
