-- Dissects Weir's shim, which transports such as pFabric, RCP and HPCC put between IPv4 and TCP.
--
--   wireshark -X lua_script:wireshark/weir.lua s0-h0.pcapng
--
-- To load it always, copy it to ~/.local/lib/wireshark/plugins/.

local IP_PROTOCOL = 253 -- for experiments, RFC 3692
local HEAD_LEN = 4
local PFABRIC = 1
local FIRST_OPEN_TAG = 0x80 -- from here up, a user's header, which states its length
local D3_SLOTS = 8
local PDQ_NO_DEADLINE = 0xffffffff
local HPCC_SLOTS = 5
local XCP_NO_LIMIT = 0x7fffffff

local weir = Proto("weir", "Weir shim")
local tcp = Dissector.get("tcp")

local function quantity(name, label, unit)
  return ProtoField.uint32("weir." .. name, label, base.DEC + base.UNIT_STRING, { " " .. unit })
end

local function flag(name, label, mask)
  return ProtoField.bool("weir.flags." .. name, label, 8, nil, mask)
end

local TYPE_NAMES = { "pFabric", "RCP", "D3", "PDQ", "Baraat", "HPCC", "XCP", "Timed", "RoCE-like" }
TYPE_NAMES[12], TYPE_NAMES[13], TYPE_NAMES[14], TYPE_NAMES[15] = "NDP", "NSCC", "ExpressPass", "Homa"

local field = {
  version = ProtoField.uint8("weir.version", "Version", base.DEC, nil, 0xf0),
  type = ProtoField.uint8("weir.type", "Type", base.DEC, TYPE_NAMES, 0x0f),
  flags = ProtoField.uint8("weir.flags", "Flags", base.HEX),
  request = flag("request", "Request", 0x01),
  echo = flag("echo", "Echo", 0x02),
  release = flag("release", "Release", 0x04),
  feedback = flag("feedback", "Feedback", 0x08),
  tag = ProtoField.uint8("weir.tag", "Tag", base.HEX),
  body = ProtoField.bytes("weir.body", "Fields"),
  serial = ProtoField.uint16("weir.serial", "Serial"),
  rank = ProtoField.uint32("weir.rank", "Rank"),
  rate = quantity("rate", "Rate", "kb/s"),
  rtt = quantity("rtt", "Round-trip time", "ns"),
  desired = quantity("desired", "Desired rate", "kb/s"),
  previous_desired = quantity("previous_desired", "Previous desired rate", "kb/s"),
  hops = ProtoField.uint8("weir.hops", "Hops passed"),
  grant = quantity("grant", "Grant", "kb/s"),
  epoch = ProtoField.uint8("weir.grant.epoch", "Epoch", base.DEC, nil, 0xe0),
  paused_by = ProtoField.uint32("weir.paused_by", "Paused by", base.HEX),
  deadline = quantity("deadline", "Time to the deadline", "us"),
  remaining = quantity("remaining", "Time still needed", "x 16 ns"),
  probe_interval = quantity("probe_interval", "Probe interval", "x RTT/16"),
  task = ProtoField.uint32("weir.task", "Task"),
  limited_by = ProtoField.uint32("weir.limited_by", "Limited by", base.HEX),
  next_rate = quantity("next_rate", "Least rate of the other hops", "kb/s"),
  wait = quantity("wait", "Wait between requests", "ns"),
  round = ProtoField.uint8("weir.round", "Round"),
  path = ProtoField.uint16("weir.path", "Path", base.HEX),
  hop_time = quantity("hop.time", "Time", "ns"),
  hop_sent = quantity("hop.sent", "Sent so far", "ns"),
  hop_queue = quantity("hop.queue", "Queue", "ns"),
  cwnd = quantity("cwnd", "Window", "B"),
  cwnd_change = ProtoField.int32("weir.cwnd_change", "Feedback", base.DEC + base.UNIT_STRING, { " x 1/256 B" }),
  opcode = ProtoField.uint8("weir.opcode", "Opcode", base.DEC, { [0] = "None", "CNP", "NACK" }),
  expected = ProtoField.uint64("weir.expected", "First missing byte"),
  sent_at = ProtoField.uint64("weir.sent_at", "Sent at", base.DEC + base.UNIT_STRING, { " ps" }),
  count = ProtoField.uint32("weir.count", "Packets or pulls"),
  offset = quantity("offset", "Offset of the packet", "B"),
  waiting = ProtoField.uint16("weir.waiting", "Connections at the receiver"),
  last = ProtoField.uint8("weir.last", "Nothing more to send"),
  trimmed = ProtoField.uint8("weir.trimmed", "Trimmed"),
  entropy = ProtoField.uint16("weir.entropy", "Entropy"),
  marked = ProtoField.uint8("weir.marked", "Marked"),
  credit = ProtoField.uint32("weir.credit", "Credit"),
  credit_time = quantity("credit_time", "Made at", "ns"),
  backlog = ProtoField.uint16("weir.backlog", "Packets that want credits"),
  granted = quantity("granted", "May send up to", "B"),
  resend = quantity("resend", "Resend what is missing before", "B"),
  message_end = quantity("message_end", "End of the message", "B"),
  class = ProtoField.uint8("weir.class", "Scheduled class"),
  probe = ProtoField.uint8("weir.probe", "Probe"),
}
weir.fields = field

local undecodable = ProtoExpert.new(
  "weir.undecodable", "Unknown or truncated shim", expert.group.UNDECODED, expert.severity.WARN)
weir.experts = { undecodable }

local function mbps(kbps)
  return string.format("%g Mb/s", kbps / 1000)
end

-- By first byte: the shim's length, and a function that adds its fields and sums them up.
local SHIMS = {}

SHIMS[0x11] = { len = 12, dissect = function(shim, tree)
  tree:add(field.rank, shim(4, 4))
  return string.format("rank %.0f", shim(4, 4):uint())
end }

SHIMS[0x12] = { len = 12, dissect = function(shim, tree)
  tree:add(field.rate, shim(4, 4))
  tree:add(field.rtt, shim(8, 4))
  return mbps(shim(4, 4):uint())
end }

SHIMS[0x13] = { len = 16 + 4 * D3_SLOTS, dissect = function(shim, tree)
  tree:add(field.desired, shim(4, 4))
  tree:add(field.previous_desired, shim(8, 4))
  tree:add(field.hops, shim(12, 1))
  for hop = 0, D3_SLOTS - 1 do
    local slot = shim(16 + 4 * hop, 4)
    if slot:uint() ~= 0 then
      local grant = tree:add(field.grant, slot, slot:bitfield(3, 29))
      grant:append_text(string.format(" (hop %d)", hop)):add(field.epoch, slot(0, 1))
    end
  end
  return "desires " .. mbps(shim(4, 4):uint())
end }

SHIMS[0x14] = { len = 28, dissect = function(shim, tree)
  tree:add(field.rate, shim(4, 4))
  tree:add(field.paused_by, shim(8, 4))
  if shim(12, 4):uint() ~= PDQ_NO_DEADLINE then
    tree:add(field.deadline, shim(12, 4))
  end
  tree:add(field.remaining, shim(16, 4))
  tree:add(field.rtt, shim(20, 4))
  tree:add(field.probe_interval, shim(24, 2))
  return shim(8, 4):uint() ~= 0 and "paused" or mbps(shim(4, 4):uint())
end }

SHIMS[0x15] = { len = 24, dissect = function(shim, tree)
  tree:add(field.rate, shim(4, 4))
  tree:add(field.task, shim(8, 4))
  tree:add(field.limited_by, shim(12, 4))
  tree:add(field.next_rate, shim(16, 4))
  tree:add(field.wait, shim(20, 4))
  return string.format("task %.0f, %s", shim(8, 4):uint(), mbps(shim(4, 4):uint()))
end }

SHIMS[0x16] = { len = 8 + 12 * HPCC_SLOTS, dissect = function(shim, tree)
  tree:add(field.hops, shim(4, 1))
  tree:add(field.round, shim(5, 1))
  tree:add(field.path, shim(6, 2))
  local longest = 0
  for hop = 0, math.min(shim(4, 1):uint(), HPCC_SLOTS) - 1 do
    local slot = shim(8 + 12 * hop, 12)
    local record = tree:add(slot, string.format("Hop %d", hop))
    record:add(field.hop_time, slot(0, 4))
    record:add(field.hop_sent, slot(4, 4))
    record:add(field.hop_queue, slot(8, 4))
    longest = math.max(longest, slot(8, 4):uint())
  end
  return string.format("queue %g us", longest / 1000)
end }

SHIMS[0x17] = { len = 16, dissect = function(shim, tree)
  tree:add(field.rtt, shim(4, 4))
  tree:add(field.cwnd, shim(8, 4))
  tree:add(field.cwnd_change, shim(12, 4))
  local change = shim(12, 4):int()
  return change == XCP_NO_LIMIT and "no limit" or string.format("%+.1f B", change / 256)
end }

SHIMS[0x18] = { len = 12, dissect = function(shim, tree)
  tree:add(field.sent_at, shim(4, 8))
  return string.format("sent at %.3f us", shim(4, 8):uint64():tonumber() / 1e6)
end }

local function is_feedback(shim)
  return shim(1, 1):bitfield(4, 1) == 1
end

SHIMS[0x1c] = { len = 16, unasked = true, dissect = function(shim, tree)
  tree:add(field.count, shim(4, 4))
  tree:add(field.offset, shim(8, 4))
  tree:add(field.waiting, shim(12, 2))
  tree:add(field.last, shim(14, 1))
  tree:add(field.trimmed, shim(15, 1))
  local count = string.format(is_feedback(shim) and "pull %.0f" or "packet %.0f", shim(4, 4):uint())
  return count .. (shim(15, 1):uint() ~= 0 and ", NACK" or "")
end }

SHIMS[0x1d] = { len = 20, unasked = true, dissect = function(shim, tree)
  tree:add(field.sent_at, shim(4, 8))
  tree:add(field.offset, shim(12, 4))
  tree:add(field.entropy, shim(16, 2))
  tree:add(field.marked, shim(18, 1))
  tree:add(field.trimmed, shim(19, 1))
  local fate = shim(19, 1):uint() ~= 0 and ", NACK" or shim(18, 1):uint() ~= 0 and ", marked" or ""
  return string.format("sent at %.3f us", shim(4, 8):uint64():tonumber() / 1e6) .. fate
end }

SHIMS[0x1e] = { len = 16, unasked = true, dissect = function(shim, tree)
  tree:add(field.credit, shim(4, 4))
  tree:add(field.credit_time, shim(8, 4))
  tree:add(field.backlog, shim(12, 2))
  tree:add(field.waiting, shim(14, 2))
  local credit = shim(4, 4):uint()
  return credit == 0 and string.format("backlog %d", shim(12, 2):uint()) or string.format("credit %.0f", credit)
end }

SHIMS[0x1f] = { len = 16, unasked = true, dissect = function(shim, tree)
  tree:add(field.granted, shim(4, 4))
  tree:add(is_feedback(shim) and field.resend or field.message_end, shim(8, 4))
  tree:add(field.class, shim(12, 1))
  tree:add(field.probe, shim(13, 1))
  return string.format("granted %.0f", shim(4, 4):uint())
end }

SHIMS[0x19] = { len = 16, dissect = function(shim, tree)
  tree:add(field.opcode, shim(4, 1))
  tree:add(field.expected, shim(8, 8))
  return ({ "CNP", "NACK" })[shim(4, 1):uint()] or "plain"
end }

-- Returns the names of the flags that are set.
local function dissect_head(head, tree)
  if head(0, 1):uint() >= FIRST_OPEN_TAG then
    tree:add(field.tag, head(0, 1))
  else
    tree:add(field.version, head(0, 1))
    tree:add(field.type, head(0, 1))
  end
  local flags, set = tree:add(field.flags, head(1, 1)), {}
  for position, name in ipairs({ "request", "echo", "release", "feedback" }) do
    flags:add(field[name], head(1, 1))
    if head(1, 1):bitfield(8 - position, 1) == 1 then
      table.insert(set, name)
    end
  end
  tree:add(field.serial, head(2, 2))
  return set
end

local function kind_of(head)
  local tag, len = head(0, 1):uint(), 8 * head(1, 1):bitfield(0, 4)
  if tag >= FIRST_OPEN_TAG and len > 0 then
    return { len = len, name = string.format("header 0x%02x", tag) }
  end
  return SHIMS[tag]
end

function weir.dissector(packet, pinfo, root)
  local kind = packet:len() >= HEAD_LEN and kind_of(packet(0, HEAD_LEN))
  if not kind or packet:len() < kind.len then
    pinfo.cols.protocol = "Weir"
    root:add(weir, packet()):add_proto_expert_info(undecodable)
    return
  end
  local shim = packet(0, kind.len)
  local tree = root:add(weir, shim)
  local type_number, words = shim(0, 1):bitfield(4, 4), dissect_head(shim, tree)
  table.insert(words, 1, kind.name or TYPE_NAMES[type_number])
  if kind.name then
    tree:add(field.body, shim(HEAD_LEN))
  -- Outside a request, an echo or feedback, only the fields of pFabric and of `unasked` shims mean anything. A
  -- plain ACK has the latter all zero.
  elseif type_number == PFABRIC or shim(1, 1):bitfield(6, 2) ~= 0
    or kind.unasked and shim(1):bytes():tohex():find("[^0]") or shim(1, 1):bitfield(4, 1) ~= 0 then
    table.insert(words, kind.dissect(shim, tree))
  end
  local summary = table.concat(words, " ")
  tree:append_text(", " .. summary)
  tcp:call(packet(kind.len):tvb(), pinfo, root)
  pinfo.cols.info:prepend("[" .. summary .. "] ")
end

DissectorTable.get("ip.proto"):add(IP_PROTOCOL, weir)
