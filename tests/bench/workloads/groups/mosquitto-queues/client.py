#!/usr/bin/python3
"""Devices subscribe and go offline, and a backend sends each a batch of messages, over MQTT 5.

Most devices then fetch their queue or start afresh. The survivors are random whole sessions, with
their subscriptions and queues, which end with the next rollout. The broker also retains the latest
status of every device in the fleet.
"""

import os
import random
import zlib

import load

SEED, PERCENT = int(os.environ["INPUT_SEED"]), int(os.environ["INPUT_PERCENT"])
r = random.Random(31 + SEED)
DATA = r.randbytes(64_000)
FLEET = range(5000)
DEVICES = 1400 * PERCENT // 100
STAYING = DEVICES // 20
DEVICES_AT_ONCE = 4  # whose messages the backend mixes
WINDOW = 100  # max_inflight_messages
# Each channel's content type and median payload.
CHANNELS = {
    b"command": (b"application/json", 90),
    b"notice": (b"text/plain", 300),
    b"config/desired": (b"application/json", 1500),
    b"firmware/delta": (b"application/octet-stream", 8000),
}

CONNECT, CONNACK, PUBLISH, PUBACK = 0x10, 0x20, 0x30, 0x40
SUBSCRIBE, SUBACK, DISCONNECT = 0x82, 0x90, 0xE0
RETAIN, QOS_1 = 1, 2
CONTENT_TYPE, RESPONSE_TOPIC, CORRELATION, SESSION_EXPIRY = b"\x03", b"\x08", b"\x09", b"\x11"
USER_PROPERTY = b"\x26"
DAY_S = 86_400

queued = {}  # the number of messages that wait for each device


def string(text):
    return len(text).to_bytes(2) + text


def sized(body):
    """Prefixes the length, seven bits to a byte."""
    prefix, length = bytearray(), len(body)
    while length > 127:
        prefix.append(length & 127 | 128)
        length >>= 7
    return bytes([*prefix, length]) + body


def packet(kind, *fields):
    return bytes([kind]) + sized(b"".join(fields))


def expiry(seconds):
    return sized(SESSION_EXPIRY + seconds.to_bytes(4))


def topic(device, channel):
    return string(b"site/%d/device/%d/%s" % (device % 40, device, channel))


class Client:
    def __init__(self, name, is_fresh):
        self.socket = load.connect("broker.sock")
        self.stream = self.socket.makefile("rb")
        version, flags, keep_alive = 5, 2 if is_fresh else 0, 600
        options = bytes([version, flags]) + keep_alive.to_bytes(2)
        self.send(packet(CONNECT, string(b"MQTT"), options, expiry(DAY_S), string(name)))
        assert self.receive(CONNACK)[:2] == bytes([not is_fresh, 0])

    def send(self, *packets):
        self.socket.sendall(b"".join(packets))

    def receive(self, kind):
        first, byte = self.stream.read(2)
        assert first == kind, first
        length, shift = byte & 127, 7
        while byte > 127:
            (byte,) = self.stream.read(1)
            length |= (byte & 127) << shift
            shift += 7
        return self.stream.read(length)

    def leave(self, expiry_s):
        """Returns once the broker has hung up."""
        with self.socket, self.stream:
            self.send(packet(DISCONNECT, b"\0", expiry(expiry_s)))
            assert not self.stream.read()


def status(device):
    return packet(
        PUBLISH | RETAIN, topic(device, b"status"), sized(b""), DATA[: r.randint(30, 200)]
    )


def subscribe(device):
    client = Client(b"device-%d" % device, is_fresh=True)
    filters = (topic(device, channel) + b"\1" for channel in CHANNELS)
    client.send(status(device), packet(SUBSCRIBE, b"\0\1", sized(b""), *filters))
    client.receive(SUBACK)
    client.leave(DAY_S)


def message(device, number):
    channel, (content_type, median) = r.choice(list(CHANNELS.items()))
    properties = CONTENT_TYPE + string(content_type)
    properties += USER_PROPERTY + string(b"trace") + string(b"%x" % r.getrandbits(128))
    if channel == b"command":
        properties += (
            RESPONSE_TOPIC + topic(device, b"reply") + CORRELATION + string(r.randbytes(8))
        )
    payload = DATA[: 1 + int(median * r.lognormvariate(0, 0.8))]
    head = topic(device, channel) + number.to_bytes(2) + sized(properties)
    return packet(PUBLISH | QOS_1, head, payload)


def enqueue(devices):
    for device in devices:
        subscribe(device)
        queued[device] = r.randint(5, 35)
    targets = [device for device in devices for _ in range(queued[device])]
    r.shuffle(targets)
    for start in range(0, len(targets), WINDOW):
        window = targets[start : start + WINDOW]
        backend.send(*(message(device, number) for number, device in enumerate(window, 1)))
        for _ in window:
            backend.receive(PUBACK)


def come_back(device):
    """A device that has been reset discards its queue."""
    count, is_reset = queued.pop(device), r.random() < 0.5
    client = Client(b"device-%d" % device, is_fresh=is_reset)
    crc, acknowledgements = 0, []
    for _ in range(0 if is_reset else count):
        body = client.receive(PUBLISH | QOS_1)
        number_at = 2 + int.from_bytes(body[:2])
        acknowledgements.append(packet(PUBACK, body[number_at : number_at + 2]))
        crc = zlib.crc32(body, crc)
    client.send(*acknowledgements, status(device))
    client.leave(0)
    return crc


def pick(count):
    return r.sample([device for device in FLEET if device not in queued], count)


def rollout(_):
    earlier, devices = list(queued), pick(DEVICES)
    for start in range(0, DEVICES, DEVICES_AT_ONCE):
        enqueue(devices[start : start + DEVICES_AT_ONCE])
    leaving = earlier + r.sample(devices, DEVICES - STAYING)
    r.shuffle(leaving)
    return sum(map(come_back, leaving))


def tick():
    devices = pick(2)
    enqueue(devices)
    return sum(map(come_back, devices))


backend = Client(b"backend", is_fresh=True)
backend.send(*map(status, FLEET))
load.drive(rollout, None, tick)
backend.leave(0)
load.stop("mosquitto.pid")
