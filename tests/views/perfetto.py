"""Reads what the tests need of a Perfetto trace."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def message(data):
    """A list of values for each field number."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, end = (8, at) if key & 7 == 1 else varint(data, at)
        if key & 7 != 0:
            after = end + value
            value, end = data[end:after], after
        fields[key >> 3].append(value)
        at = end
    return fields


@dataclass
class Slice:
    track: str
    name: str
    begin_ns: int
    starts: list
    end_ns: int = 0
    ends: list = field(default_factory=list)


def track_name(track, names):
    if track[3]:
        return message(track[3][0])[6][0].decode().split(" (")[0]
    own = (message(track[4][0])[5] if track[4] else track[2])[0].decode()
    return f"{names[track[5][0]]}/{own}" if track[5] else own


def read(path):
    """Returns the slices, and each counter's values."""
    tracks, names, stacks = {}, {}, defaultdict(list)
    slices, counters = [], defaultdict(list)
    for packet in map(message, message(path.read_bytes())[1]):
        for track in map(message, packet[60]):
            tracks[track[1][0]] = track_name(track, tracks)
        for entry in (message(each) for data in packet[12] for each in message(data)[2]):
            names[entry[1][0]] = entry[2][0].decode()
        for event in map(message, packet[11]):
            track, time_ns = event[11][0], packet[8][0]
            if event[9] == [1]:
                name = event[23][0].decode() if event[23] else names[event[10][0]]
                stacks[track].append(Slice(tracks[track], name, time_ns, event[47]))
            elif event[9] == [2]:
                slices.append(stacks[track].pop())
                slices[-1].end_ns, slices[-1].ends = time_ns, event[48]
            else:
                counters[tracks[track]].append(struct.unpack("<d", event[44][0])[0])
    assert not any(stacks.values())
    return slices, counters
