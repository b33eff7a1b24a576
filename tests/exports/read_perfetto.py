"""Parses a Perfetto trace with the project's own definitions, and prints its slices as JSON.

Each key is a process's track and a chain of nested calls; its value is their count and bytes.
`arguments` has, for each name of a call, the arguments of such slices, with 0 for text.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

data = Path(sys.argv[1]).read_bytes()
trace = Trace.FromString(data)
trace.DiscardUnknownFields()
assert trace.ByteSize() == len(data), "the trace has fields that Perfetto does not know"

tracks, stacks, now = {}, defaultdict(list), defaultdict(int)
slices, arguments = defaultdict(lambda: [0, 0]), defaultdict(dict)
for packet in trace.packet:
    if packet.HasField("track_descriptor"):
        tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        continue
    event = packet.track_event
    track, stack = event.track_uuid, stacks[event.track_uuid]
    assert packet.timestamp >= now[track], "time runs backwards on a track"
    now[track] = packet.timestamp
    numbers = {item.name: item.uint_value for item in event.debug_annotations}
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        stack.append((event.name, numbers))
        continue
    assert event.type == TrackEvent.TYPE_SLICE_END
    process = tracks[tracks[track].parent_uuid].name.split(" (")[0]
    total = slices[" > ".join([process] + [name for name, _ in stack])]
    name, first = stack.pop()
    numbers |= first
    arguments[name] |= numbers
    # A slice whose end was folded is also in a sum.
    total[0] += numbers.get("calls", 0 if "end" in numbers else 1)
    total[1] += numbers.get("bytes", 0)

unended = [name for stack in stacks.values() for name, _ in stack]
json.dump({"slices": slices, "unended": unended, "arguments": arguments}, sys.stdout)
