# The events of a trace. docs/format.md describes the file around them.
#
# Fields and enumerants are only ever added. Addresses and handles are those of the recorded process.

@0xc4a7d3e19b52f681;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("hsarr::schema");

struct Event {
  thread @0 :UInt32;  # Numbered from 1 in order of first use. 0 is the recorder itself.
  time @1 :UInt64;    # Microseconds since the recording began. A call on a queue's index may show a few ms less.

  # What the program said. Absent when the recorder noticed something by itself.
  call @2 :Call;

  stack @33 :Blob;  # The host call stack of a free, a frame to a line.

  # What it means for the work. Replay and analysis read this, and need not know which of several calls was used.
  union {
    none @3 :Void;
    process @4 :Process;
    start @5 :Start;
    stop @6 :Void;  # The runtime shut down, and every object went with it.
    end @7 :End;
    note @8 :Note;
    failure @9 :Failure;

    allocate @10 :Allocation;
    free @11 :UInt64;  # The allocation's address.
    write @12 :Write;
    check @13 :Check;

    createSignal @14 :Signal;
    destroySignal @15 :UInt64;
    changeSignal @16 :SignalChange;
    wait @17 :List(SignalCondition);  # The thread starts to wait until one of these holds.
    observe @18 :Observation;

    createQueue @19 :Queue;
    destroyQueue @20 :UInt64;
    packet @21 :Packet;
    unrung @22 :Unrung;
    copy @23 :Copy;
    cancel @24 :UInt64;  # The runtime refused this operation, so it never ran.
    finished @25 :Finished;

    createExecutable @26 :Executable;
    defineVariable @27 :Variable;
    loadCode @28 :Code;
    freezeExecutable @29 :UInt64;
    destroyExecutable @30 :UInt64;

    hostcallBuffer @31 :UInt64;  # Kernels call the host through the buffer at this address.
    snapshot @32 :Void;          # Writes that follow, of writer `snapshot`, restate all of memory.
    stored @34 :Stored;

    sharing @35 :Sharing;
    heard @36 :UInt64;  # At this time, the process last had a message from another. Only one that shares logs these.
  }
}

struct Call {
  function @0 :UInt16;  # See hsa/functions.def.
  phase @1 :Phase;
  arguments @2 :List(UInt64);
  data @3 :List(Data);  # What each pointer argument points to, by position. Absent if there is none.
  result @4 :UInt64;
  repeats @5 :UInt64;  # If not 0, this event stands for so many more of a polling call that was logged before.

  enum Phase {
    whole @0;
    entered @1;   # Logged before the runtime saw it, so without outputs or result.
    returned @2;  # The other half of this thread's last `entered`.
  }
}

struct Blob {
  # Up to 64 KiB. Small ones are held in `bytes`. Others are stored once, under their XXH3-128 hash, and a hash of 0
  # stands for zeros. A check may name a hash whose bytes were not stored.
  size @0 :UInt32;
  hashLow @1 :UInt64;
  hashHigh @2 :UInt64;
  bytes @3 :Data;
  withheld @4 :Bool;  # Stale VRAM, which is stored only if it comes to matter. Otherwise it reads as zeros.
}

struct Process {
  run @0 :Text;  # Shared by the traces of one `hsarr record`.
  recorder @1 :Text;
  command @2 :List(Text);
  host @3 :Text;
  pid @4 :UInt32;
  startTime @5 :UInt64;  # Seconds since 1970.
  environment @6 :List(Text);  # ROCm's variables only, as NAME=value.

  # What joins it to other processes.
  boot @7 :UInt64;       # A hash that is the same for those on one machine.
  clock @8 :UInt64;      # The machine's monotonic clock when the recording began, in microseconds. 0 in format 1.
  wallClock @9 :UInt64;  # The same moment, in microseconds since 1970.
  job @10 :UInt64;       # A hash of the launcher's name for the job, or 0.
  rank @11 :Int32 = -1;  # As the launcher numbers it.
  ranks @12 :UInt32;     # How many the launcher started, or 0.
}

struct Start {
  runtime @0 :Text;  # The path of libhsa-runtime64.
  runtimeVersion @1 :Text;
  agents @2 :List(Agent);
  tellsStores @3 :Bool;  # The trace has `stored` events.
}

struct Agent {
  handle @0 :UInt64;
  isa @1 :Text;  # As in amdgcn-amd-amdhsa--gfx90a:xnack-. Empty for a CPU.
  name @2 :Text;
  pools @3 :List(Pool);
  location @4 :UInt64;  # A GPU's PCI domain and address, by which processes that see different lists can be matched.
}

struct Pool {
  handle @0 :UInt64;  # Also the handle of the same memory as a region.
  segment @1 :UInt32;
  flags @2 :UInt32;
  size @3 :UInt64;
  hostAccess @4 :Bool;
}

struct End {
  how @0 :How;
  code @1 :UInt32;  # The exit status or the signal.
  peers @2 :List(UInt32);  # The pids of this run's other processes that had one of its shared objects.

  enum How {
    lost @0;  # The recorder died with the program, or stopped early.
    exited @1;
    signalled @2;
    timedOut @3;
    gone @4;  # A descendant of the command, whose status the recorder cannot see.
  }
}

struct Note {
  kind @0 :Kind;
  text @1 :Text;

  enum Kind {
    remark @0;      # May explain a divergence.
    unseen @1;      # Something outside the trace takes part, so a divergence or hang proves nothing.
    unreplayable @2;  # Later work depends on something that was not recorded.
  }
}

struct Failure {
  kind @0 :Kind;
  address @1 :UInt64;  # Of the page that faulted.
  code @2 :UInt32;     # The fault's reason mask, or the queue's hsa_status_t.
  queue @3 :UInt64;

  enum Kind {
    memoryFault @0;
    queueError @1;
    hardwareException @2;
  }
}

struct Allocation {
  address @0 :UInt64;  # As the GPU sees it.
  size @1 :UInt64;
  kind @2 :Kind;
  pool @3 :UInt64;
  flags @4 :UInt32;  # Those of the pool call, or kForAllGpus of hsa/agents.h.
  hostAddress @5 :UInt64;  # Of locked memory, as the program sees it.

  enum Kind {
    host @0;
    device @1;
    locked @2;
    managed @3;  # The program's own memory, announced through the SVM calls. docs/format.md says how it grows.
    shared @4;   # Another process's or API's memory. Without its trace, replay makes a private copy.
    mapped @5;   # Placed by the vmem calls, which replay reissues.
  }
}

struct Sharing {
  # Other processes can reach this buffer, signal or handle, which an earlier event made.
  kind @0 :Kind;
  offers @1 :Bool;   # It is this process's own. No process offers a host file.
  object @2 :UInt64;  # A hash that is the same in every process that has it.
  local @3 :UInt64;   # Its address or handle here.
  size @4 :UInt64;
  offset @5 :UInt64;  # Of `local` in the object.
  mayPoll @6 :Bool;   # The process has shared host memory, through which it may hear from others unseen.

  enum Kind {
    memory @0;  # By the IPC calls.
    signal @1;
    dmabuf @2;
    vmem @3;
    hostFile @4;  # A shared mapping of host memory, which is locked and which a kernel can reach.
  }
}

struct Write {
  # Outside every allocation, the address is of plain host memory that a copy is about to read.
  address @0 :UInt64;
  data @1 :Blob;
  mask @2 :Blob;  # A bit for each byte, lowest first: only these changed. Absent if all count.
  writer @3 :Writer;
  sameLook @4 :Bool;   # Found in the same comparison as the write before it, so their order is unknown.
  unreached @5 :Bool;  # No suspect is known to have had a pointer to these bytes.

  enum Writer {
    host @0;
    snapshot @1;  # What the memory held when the trace first looked.

    # The host wrote these bytes, or else a kernel did. Replay supplies only those that no suspect changed.
    hostOrRunning @2;   # Suspects: the operations that have not finished.
    hostOrFinished @3;  # Those, and the ones in the last `finished` event.
    hostOrAny @4;       # Those, and any that changed these bytes since an event last covered them.

    device @5;  # No thread of the program ran meanwhile. It shows how far a kernel had come, and is never supplied.
  }
}

struct Stored {
  # The CPU may have stored to these bytes of VRAM. Writes show only those that changed.
  address @0 :UInt64;
  size @1 :UInt64;
}

struct Check {
  address @0 :UInt64;
  expected @1 :Blob;
  origin @2 :UInt64;     # Where a copy took these bytes from, or 0.
  operation @3 :UInt64;  # The copy that delivered them, else the last dispatch that named their buffer, or 0.
  checkpoint @4 :Bool;
  early @5 :Bool;  # Kernels were still in flight, and the bytes that those change do not count.
}

struct Signal {
  handle @0 :UInt64;
  value @1 :Int64;
  attributes @2 :UInt64;
}

struct SignalChange {
  signal @0 :UInt64;
  how @1 :How;
  value @2 :Int64;
  expected @3 :Int64;

  enum How {
    store @0;
    add @1;
    subtract @2;
    bitAnd @3;
    bitOr @4;
    bitXor @5;
    compareAndSwap @6;
  }
}

struct SignalCondition {
  signal @0 :UInt64;
  condition @1 :UInt32;  # hsa_signal_condition_t
  value @2 :Int64;
}

struct Observation {
  # The thread saw this value, by a load, a wait or a handler.
  signal @0 :UInt64;
  value @1 :Int64;
  timedOut @2 :Bool;
}

struct Queue {
  handle @0 :UInt64;
  agent @1 :UInt64;  # 0 for a soft queue, whose packets the program itself consumes.
  size @2 :UInt32;
  type @3 :UInt32;
  privateSegmentSize @4 :UInt32;
  groupSegmentSize @5 :UInt32;
  doorbell @6 :UInt64;

  # If the call that made the queue also set them.
  priority @7 :UInt32 = 1;  # hsa_amd_queue_priority_t
  computeUnits @8 :Data;    # A bit for each that the queue may use. Absent for all.
}

# Packets and copies are the operations. Their numbers start at 1, grow along the trace, and survive trimming.

struct Packet {
  operation @0 :UInt64;
  queue @1 :UInt64;
  index @2 :UInt64;
  bytes @3 :Data;     # All 64, as the program wrote them.
  kernargs @4 :Data;  # Of a kernel dispatch, unless they were unreadable.
  stack @5 :Blob;     # The host call stack, a frame to a line, if asked for.

  # The parts of pinned buffers that the kernel was given, and in which the recorder did not look for changes.
  uncompared @6 :List(Span);

  struct Span {
    address @0 :UInt64;
    size @1 :UInt64;
  }
}

struct Unrung {
  # A thread began to wait while the queue held valid packets beyond its last doorbell.
  queue @0 :UInt64;
  firstIndex @1 :UInt64;
  count @2 :UInt64;
}

struct Copy {
  operation @0 :UInt64;
  kind @1 :Kind;
  destination @2 :Side;
  source @3 :Side;
  size @4 :UInt64;  # In bytes; of one row, for a rectangle.
  rows @5 :UInt32 = 1;
  slices @6 :UInt32 = 1;
  pattern @7 :UInt32;
  engine @8 :UInt32;  # Or, for a rectangle, the hsa_amd_copy_direction_t.
  dependencies @9 :List(UInt64);
  completion @10 :UInt64;

  struct Side {
    address @0 :UInt64;  # Of the first byte.
    agent @1 :UInt64;
    rowPitch @2 :UInt64;
    slicePitch @3 :UInt64;
    indirect @4 :Bool;  # `address` is that of a pointer to the first byte, which is read when the copy starts.
  }

  enum Kind {
    blocking @0;
    async @1;
    rectangle @2;
    fill @3;      # Blocking.
    prefetch @4;  # Moves no bytes that a program can see, but takes part in the ordering.
    swap @5;      # Asynchronous. Each side gets the other's bytes.
  }
}

struct Finished {
  # The recorder found these operations complete. The program may not have looked yet.
  through @0 :List(UInt64);  # Each, and everything before it on its queue.
  only @1 :List(UInt64);
}

struct Executable {
  handle @0 :UInt64;
  profile @1 :UInt32;
  rounding @2 :UInt32;
}

struct Variable {
  executable @0 :UInt64;
  agent @1 :UInt64;  # 0 for a variable of the whole program.
  name @2 :Text;
  address @3 :UInt64;
  readOnly @4 :Bool;
}

struct Code {
  executable @0 :UInt64;
  agent @1 :UInt64;  # 0 for a program code object.
  file @2 :List(Blob);
  address @3 :UInt64;  # The one block that holds its code and variables.
  size @4 :UInt64;
}
