"""A seeded stream of certificate requests, put together by hand as careless tools would.

It leaves out the sound names that pkilint calls errors: wildcards, hosts of one label or with an
underscore at a label's edge, URIs of other schemes than the web's, and DNS constraints that start
with a dot. So it does the attributes that pkilint does not know and whose own type is no
DirectoryString, such as `mail`.
"""

import ipaddress
import random

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

UUID = "2.25.329800735698586629295641978511506172918"
# UTF8, Numeric, Printable, Teletex, IA5, Visible, Universal and BMP.
ENCODINGS = {
    0x0C: "utf-8", 0x12: "utf-8", 0x13: "utf-8", 0x14: "latin-1",
    0x16: "utf-8", 0x1A: "utf-8", 0x1C: "utf-32-be", 0x1E: "utf-16-be",
}  # fmt: skip
WORDS = ["Example", "my_host", "Zoë", "日本", "🔑", "A & B", " a ", "12 34", "x" * 40]
ODD_WORDS = ["", "a\0b", "a\nb", "USA", "é", *("x" * (most + 1) for most in (40, 64, 128, 255))]
ATTRIBUTES = {
    **{f"2.5.4.{arc}": WORDS for arc in (3, 4, 7, 8, 9, 10, 11, 12, 13, 15, 17, 18, 19)},
    **{f"2.5.4.{arc}": WORDS for arc in (41, 42, 43, 44, 51, 65, 97)},
    "2.5.4.5": ["1234", "A-1"],
    "2.5.4.6": ["DE", "us"],
    "2.5.4.20": ["+1 555 0100"],
    "2.5.4.27": ["AB"],
    "2.5.4.46": ["abc="],
    "1.2.840.113549.1.9.1": ["a@example.com", "A.b@Example.COM"],
    "1.2.840.113549.1.9.2": WORDS,
    "1.2.840.113549.1.9.8": WORDS,
    "1.3.6.1.4.1.311.60.2.1.1": WORDS,
    "1.3.6.1.4.1.311.60.2.1.2": WORDS,
    "1.3.6.1.4.1.311.60.2.1.3": ["DE"],
    "1.3.6.1.4.1.32473.2": WORDS,
    "1.3.6.1.5.5.7.9.2": WORDS,
    "1.3.6.1.5.5.7.9.3": ["F", "X"],
    "1.3.6.1.5.5.7.9.4": ["DE"],
    "1.3.6.1.5.5.7.9.5": ["DE"],
}
# No text makes these fit for a subject.
ODD_ATTRIBUTES = {
    **{f"1.2.840.113549.1.9.{arcs}": WORDS for arcs in ("7", "9", "14", "25.2", "25.5")},
    "1.3.6.1.5.5.7.9.1": ["19700101120000Z"],
    "2.5.4.16": WORDS,
    "2.5.4.45": WORDS,
    "2.16.840.1.113730.3.1.216": WORDS,
    UUID: WORDS,
}
DOMAIN_COMPONENT = "0.9.2342.19200300.100.1.25"


def tlv(tag, *parts):
    value = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size = len(value).to_bytes(2, "big").lstrip(b"\0")
    length = bytes([len(value)]) if len(value) < 0x80 else bytes([0x80 + len(size)]) + size
    return bytes([tag]) + length + value


def sequence(*parts):
    return tlv(0x30, *parts)


def oid(text):
    top, second, *rest = map(int, text.split("."))
    encoded = []
    for number in [40 * top + second, *rest]:
        shifts = range(max(number.bit_length() - 1, 0) // 7 * 7, -1, -7)
        encoded += [number >> shift & 0x7F | (0x80 if shift else 0) for shift in shifts]
    return tlv(6, bytes(encoded))


def extension(identifier, value):
    return sequence(oid(identifier), tlv(4, value))


def address(text):
    return tlv(0x87, ipaddress.ip_address(text).packed)


def upn(tag, text):
    return tlv(0xA0, oid("1.3.6.1.4.1.311.20.2.3"), tlv(0xA0, tlv(tag, text)))


NAMES = [
    *(tlv(0x82, host) for host in ["a.example.com", "B.Example.COM.", "bücher.example", "faß.de"]),
    *(tlv(0x81, mailbox) for mailbox in ["a@example.com", "a+b@Bücher.example"]),
    *(tlv(0x86, uri) for uri in ["https://example.com/%7e?a=b", "http://[::1]:8080/"]),
    *map(address, ["10.0.0.1", "2001:db8::1"]),
    upn(0x0C, "zoë@example.com"),
]
ODD_NAMES = [
    *(tlv(0x82, host) for host in ["", " ", "a..org", "a\0.org", "ｅ.org", "-a.org", "10.0.0.1"]),
    *(tlv(0x81, mailbox) for mailbox in ["a", "a..b@example.com", "é@example.com", "a@b@c.org"]),
    *(tlv(0x86, uri) for uri in ["/a", "https://a.org/é", "https://a.org/%", "https:///a"]),
    tlv(0x82, ".".join(["x" * 63] * 4)),
    tlv(0x87, b"12345"),
    address("::ffff:10.0.0.1"),
    upn(0x16, "a@example.com"),
    tlv(0x88, oid(UUID)[2:]),
]
SERVER, CLIENT, TIME_STAMPING = (oid(f"1.3.6.1.5.5.7.3.{arc}") for arc in (1, 2, 8))
EXTENSIONS = [
    extension(UUID, tlv(5)),
    extension("2.5.29.14", tlv(4, b"an identifier")),
    extension("2.5.29.15", tlv(3, b"\x03\xa8")),
    extension("2.5.29.32", sequence(sequence(oid(UUID)), sequence(oid(UUID)))),
]
PURPOSES = [[], [CLIENT], [SERVER, CLIENT], [oid(UUID)], [CLIENT, TIME_STAMPING]]
SUBTREES = [
    *(tlv(0x82, host) for host in ["example.com", "", "bücher.example", "a b"]),
    *(tlv(0x86, host) for host in [".example.com", "https://example.com", ""]),
    tlv(0x81, "example.com"),
    tlv(0x87, bytes([10, 1, 2, 3, 255, 0, 0, 0])),
]


class OddRequests:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.keys = [
            ed25519.Ed25519PrivateKey.generate(),
            ec.generate_private_key(ec.SECP256R1()),
            rsa.generate_private_key(65537, 2048),
        ]

    def pick(self, usual, odd):
        """Few requests would be granted if odd choices were common."""
        return self.random.choice(odd if self.random.random() < 0.1 else usual)

    def attribute(self, identifier, text):
        tag, encoding = self.random.choice(list(ENCODINGS.items()))
        return sequence(oid(identifier), tlv(tag, text.encode(encoding, "replace")))

    def subject(self):
        parts = []
        if self.random.random() < 0.2:
            labels = ["com", self.pick(["example"], ["a b", "é", "-a", ""])]
            parts += [tlv(0x31, self.attribute(DOMAIN_COMPONENT, label)) for label in labels]
        for _ in range(self.random.randrange(4)):
            table = self.pick([ATTRIBUTES], [ODD_ATTRIBUTES])
            chosen = self.random.choices(list(table), k=self.pick([1, 1, 2], [0, 3]))
            texts = [self.pick(table[one], ODD_WORDS) for one in chosen]
            parts.append(tlv(0x31, *map(self.attribute, chosen, texts)))
        return sequence(*parts)

    def extensions(self, is_ca):
        asked = self.random.sample(EXTENSIONS, self.random.randrange(3))
        if self.random.random() < 0.2:
            asked.append(extension("2.5.29.37", sequence(*self.random.choice(PURPOSES))))
        if is_ca and self.random.random() < 0.5:
            permitted = tlv(0xA0, sequence(self.random.choice(SUBTREES)))
            asked.append(extension("2.5.29.30", sequence(permitted)))
        if not is_ca:
            names = [self.pick(NAMES, ODD_NAMES) for _ in range(self.random.randrange(4))]
            asked.append(extension("2.5.29.17", sequence(*names)))
        return sequence(oid("1.2.840.113549.1.9.14"), tlv(0x31, sequence(*asked)))

    def request(self, is_ca):
        key = self.random.choice(self.keys)
        public = key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        body = sequence(tlv(2, b"\0"), self.subject(), public, tlv(0xA0, self.extensions(is_ca)))
        if isinstance(key, rsa.RSAPrivateKey):
            algorithm = sequence(oid("1.2.840.113549.1.1.11"), tlv(5))
            signature = key.sign(body, padding.PKCS1v15(), hashes.SHA256())
        elif isinstance(key, ec.EllipticCurvePrivateKey):
            algorithm = sequence(oid("1.2.840.10045.4.3.2"))
            signature = key.sign(body, ec.ECDSA(hashes.SHA256()))
        else:
            algorithm, signature = sequence(oid("1.3.101.112")), key.sign(body)
        return sequence(body, algorithm, tlv(3, b"\0", signature))
