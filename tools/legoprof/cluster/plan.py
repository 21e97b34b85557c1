"""Decides, from the options and the image, which machines to boot and what to tell each."""

import shlex
from dataclasses import dataclass, replace

from legoprof.cluster import host, transports
from legoprof.cluster.image import Image
from legoprof.cluster.machine import Extension, Machine
from legoprof.cluster.options import (DEFAULT_CPUS, DEFAULT_MEMORY_CPUS, DEFAULT_RAM, MAX_CPUS,
                                      MIB, RunOptions)
from legoprof.errors import UsageError

# Leaves room, in the kernel's buffer, for the words that the launcher adds.
MAX_APPEND_BYTES = 1536
_LINE_BYTES = 4096
_VICTIMS_ROOM = 4 * MIB
_PCACHE_ROOM, _FILE_ROOM = 64 * MIB, 64 * MIB  # what the default RAM has to spare


@dataclass(frozen=True)
class Plan:
    machines: list[Machine]  # the first one has the console, the files and the commands
    transport: str
    link: Extension


def _cpus(option: str, wanted: int | None, default: int, image: Image) -> int:
    setting = image.config.get("NR_CPUS", "")
    limit = int(setting) if setting.isdecimal() else MAX_CPUS
    if wanted is not None and wanted > limit:
        raise UsageError(f"{option} {wanted}: {image.path} was built with CONFIG_NR_CPUS={limit}; "
                         "ask for fewer, or raise it and rebuild")
    return wanted or min(default, limit)


def _memory_nodes(options: RunOptions, image: Image) -> int:
    """How many memory nodes serve a processor."""
    missing = [name for name in ("COMP_PROCESSOR", "COMP_MEMORY") if not image.has(name)]
    if not missing:
        return 1 if options.memory_nodes is None else options.memory_nodes
    if options.transport or options.memory_nodes not in (None, int(image.has("COMP_MEMORY"))):
        raise UsageError(f"{image.path} was built without CONFIG_{missing[0]}, so it boots alone; "
                         "drop --memory-nodes and --transport, or rebuild with both managers")
    return 0


def _memory_ram(options: RunOptions, cpus: int) -> int:
    """The RAM of a memory node: --memory for programs' pages, and ample room for its kernel."""
    return options.memory + (32 + 2 * cpus + options.memory // MIB // 256) * MIB


def _topology(options: RunOptions, image: Image, memory_nodes: int) -> Plan:
    cpus = _cpus("--cpus", options.cpus, DEFAULT_CPUS, image)
    if not image.has("COMP_PROCESSOR"):
        cpus = _cpus("--memory-cpus", options.memory_cpus, cpus, image)
        return Plan([Machine(1, "memory", cpus, _memory_ram(options, cpus))], "none", Extension())
    processor = Machine(0, "processor", cpus, DEFAULT_RAM)
    if memory_nodes == 0:
        if options.transport:
            raise UsageError("--memory-nodes 0 leaves nothing to connect; drop --transport")
        return Plan([processor], "none", Extension())

    name = options.transport or ("loopback" if options.simulation else "shm")
    transport = transports.load(name)
    if transport.ONE_MACHINE:
        if (memory_nodes > 1 or options.memory_cpus) and not options.simulation:
            raise UsageError(f"--transport {name} has one memory manager, on the processor's CPUs; "
                             "drop --memory-nodes and --memory-cpus")
        each = options.memory_cpus or DEFAULT_MEMORY_CPUS
        machines = [Machine(0, "both", cpus,
                            DEFAULT_RAM + memory_nodes * _memory_ram(options, each))]
    else:
        each = _cpus("--memory-cpus", options.memory_cpus, min(cpus, DEFAULT_MEMORY_CPUS), image)
        machines = [processor, *(Machine(node, "memory", each, _memory_ram(options, each))
                                 for node in range(1, memory_nodes + 1))]
    if name == "roce" and not image.has("ROCE"):
        raise UsageError(f"{image.path} was built without CONFIG_ROCE; set it and rebuild")
    if options.node is not None:
        machines = [machine for machine in machines if machine.node == options.node]
        if not machines:
            raise UsageError(f"--node {options.node} is not in the cluster; give 0 to "
                             f"{memory_nodes}, or raise --memory-nodes")
    return Plan(machines, name, transport.create(options))


def _size_pcache(processor: Machine, options: RunOptions, image: Image) -> None:
    settings = {"size": options.pcache, "ways": options.pcache_ways,
                "policy": options.pcache_policy, "prefetch": options.prefetch}
    processor.words.update({f"pcache.{name}": value for name, value in settings.items()
                            if value is not None})
    size = options.pcache or int(image.config.get("PCACHE_SIZE_KB", "0")) << 10
    ways = options.pcache_ways or int(image.config.get("PCACHE_WAYS", "1"))
    if size and (size % (ways * _LINE_BYTES) or size < 2 * ways * _LINE_BYTES):
        raise UsageError(f"a pcache of {size >> 10}K is not two or more whole sets of {ways} ways; "
                         f"give --pcache a multiple of {ways * _LINE_BYTES >> 10}K")
    processor.window = size + _VICTIMS_ROOM
    # The records of the lines take a little more.
    processor.ram += max(size + size // 32 - _PCACHE_ROOM, 0) // MIB * MIB


def _delay_link(plan: Plan, options: RunOptions, image: Image) -> None:
    if not image.has("PROFILING"):
        raise UsageError(f"--link-delay: {image.path} was built without CONFIG_PROFILING; "
                         "turn it on with `make menuconfig`")
    if plan.transport == "none" or plan.machines[0].role == "memory":
        raise UsageError("--link-delay needs a processor with a memory node; drop it here")
    plan.machines[0].words["link.delay_ns"] = options.link_delay


def _simulate(machine: Machine, options: RunOptions, image: Image) -> None:
    machine.words["clock"] = "machine" if options.machine else "instructions"
    # A comparison also boots revisions from before the option, which count on QEMU's own CPUs.
    if "SIMULATION" not in image.config and not options.machine:
        return
    if not image.has("SIMULATION"):
        raise UsageError(f"{options.simulation}: {image.path} was built without "
                         "CONFIG_SIMULATION; turn it on with `make menuconfig`")
    machine.words["sim.cpus"] = machine.cpus
    machine.words["sim.memory_cpus"] = options.memory_cpus or min(machine.cpus, DEFAULT_MEMORY_CPUS)
    machine.simulated = True
    if options.machine:
        machine.words.update(options.machine.kernel_words())
    # With no noise, a few repeats tell all.
    if image.has("PROFILING_BOOT"):
        machine.words["tlb.runs"] = 10
    if image.has("PROFILING_BOOT_RPC"):
        machine.words["rpc.runs"] = 200


def make_plan(options: RunOptions, image: Image, initrd_size: int = 0, tree_size: int = 0) -> Plan:
    """The memory nodes get room for the files of the tree, so that --memory is the programs'."""
    options = replace(options, memory=options.memory + tree_size // MIB * MIB)
    if len(options.append.encode(errors="replace")) > MAX_APPEND_BYTES:
        raise UsageError(f"--append is longer than the limit of {MAX_APPEND_BYTES} bytes")
    memory_nodes = _memory_nodes(options, image)
    plan = _topology(options, image, memory_nodes)
    plan.machines[0].ram += max(tree_size, initrd_size - _FILE_ROOM) // MIB * MIB
    cores = host.usable_cores()
    for machine in plan.machines:
        machine.words.update(role=machine.role, node=machine.node, memory_nodes=memory_nodes,
                             transport=plan.transport)
        if options.simulation:
            _simulate(machine, options, image)
        else:
            machine.words["host_cores"] = cores
        # A comparison also boots older revisions, which refuse the word.
        if machine.role != "processor" and b"memory_limit\0" in image.data:
            machine.words["memory_limit"] = options.memory
        if machine.role == "memory" and "pcache.fetch=one_sided" in shlex.split(options.append):
            machine.window = options.memory
        if options.probes:
            machine.words["probe.functions"] = ",".join(dict.fromkeys(options.probes))
        if not options.bench:
            machine.words["bench"] = 0
    if options.link_delay:
        _delay_link(plan, options, image)
    if options.interactive:
        plan.machines[0].words["interactive"] = 1
    if plan.machines[0].role != "memory":
        _size_pcache(plan.machines[0], options, image)
    elif not image.has("COMP_PROCESSOR") and (options.pcache or options.pcache_ways
                                              or options.pcache_policy or options.prefetch):
        raise UsageError(f"{image.path} was built without CONFIG_COMP_PROCESSOR, so it has no "
                         "pcache; drop the options for one, or rebuild with both managers")
    return plan
