"""A slow, strict verifier for picnic3-l1-ds, picnic3-l3-ds and picnic3-l5-ds.

It was written from ds-specification.md alone. Names in [brackets] are that page's sections,
and the variables keep its names. Usage: python3 ds_verifier.py RAW_PUBLIC_KEY FILE SIGNATURE
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from io import BytesIO
from itertools import islice
from operator import xor
from pathlib import Path
from typing import NamedTuple

# [Notation] A vector of n bits is an integer whose most significant of n bits is bit 0.
Matrix = list[int]
Nodes = dict[int, bytes]


class Refused(Exception):
    """A step of [Verifying] failed."""


def require(condition: bool, what: str) -> None:
    if not condition:
        raise Refused(what)


class Params(NamedTuple):
    """[Parameters and identifiers]"""

    n: int
    T: int
    u: int
    sb: int
    hb: int
    nb: int
    gb: int

    def xof(self, data: bytes, length: int) -> bytes:
        shake = hashlib.shake_128 if self.n == 129 else hashlib.shake_256
        return shake(data).digest(length)

    def H(self, *parts: bytes) -> bytes:
        return self.xof(b"".join(parts), self.hb)


SETS = {
    b"\x87": Params(n=129, T=250, u=36, sb=16, hb=32, nb=17, gb=65),
    b"\x88": Params(n=192, T=419, u=52, sb=24, hb=48, nb=24, gb=96),
    b"\x89": Params(n=255, T=601, u=68, sb=32, hb=64, nb=32, gb=128),
}


def le16(x: int) -> bytes:
    return x.to_bytes(2, "little")


def pack(bits: Iterable[int]) -> int:
    return reduce(lambda vector, bit: vector << 1 | bit, bits, 0)


def encode(vectors: list[int], n: int) -> bytes:
    """[Notation] Join vectors of n bits, and pad the whole with zeros."""
    bits = n * len(vectors)
    joined = reduce(lambda high, low: high << n | low, vectors)
    return (joined << (-bits % 8)).to_bytes((bits + 7) // 8, "big")


def decode(data: bytes, n: int, count: int) -> list[int]:
    """Undo encode. [Keys] and [Verifying] step 4 refuse padding that is set."""
    joined = int.from_bytes(data, "big") >> (8 * len(data) - n * count)
    vectors = [joined >> (n * k) & ((1 << n) - 1) for k in reversed(range(count))]
    require(encode(vectors, n) == data, "padding")
    return vectors


def times(matrix: Matrix, x: int) -> int:
    return pack((row & x).bit_count() & 1 for row in matrix)


def inverse(matrix: Matrix) -> Matrix:
    """Invert by Gauss-Jordan elimination. A singular matrix gives the empty list."""
    n = len(matrix)
    rows = [row << n | 1 << (n - 1 - i) for i, row in enumerate(matrix)]
    for i in range(n):
        column = 1 << (2 * n - 1 - i)
        pivot = next((k for k in range(i, n) if rows[k] & column), None)
        if pivot is None:
            return []
        rows[i], rows[pivot] = rows[pivot], rows[i]
        rows = [row ^ rows[i] if k != i and row & column else row for k, row in enumerate(rows)]
    return [row % (1 << n) for row in rows]


def constant_stream() -> Iterator[int]:
    """[Constants] steps 1 and 2"""
    R = bytearray([1] * 80)
    while True:
        for i in (len(R) - 80, len(R) - 79):
            R.append(R[i] ^ R[i + 13] ^ R[i + 23] ^ R[i + 38] ^ R[i + 51] ^ R[i + 62])
        if len(R) - 2 >= 240 and R[-2]:
            yield R[-1]


class LowMC:
    """[LowMC] Each step handles all the S-boxes of a round at once."""

    def __init__(self, n: int) -> None:
        stream = constant_stream()  # [Constants] steps 3 and 4

        def matrix() -> Matrix:
            while not inverse(rows := [pack(islice(stream, n)) for _ in range(n)]):
                pass
            return rows

        self.L = [matrix() for _ in range(4)]
        self.RC = [pack(islice(stream, n)) for _ in range(4)]
        self.K = [matrix() for _ in range(5)]
        self.L_inverse = [inverse(rows) for rows in self.L]
        self.K0_inverse = inverse(self.K[0])
        self.thirds = int("001" * (n // 3), 2)

    def split(self, x: int) -> tuple[int, int, int]:
        """Give every S-box's bits at a = 3m + 2, b = 3m + 1 and c = 3m, aligned alike."""
        return x & self.thirds, x >> 1 & self.thirds, x >> 2 & self.thirds

    def join(self, a: int, b: int, c: int) -> int:
        return a | b << 1 | c << 2

    def gates(self, x: int, y: int) -> int:
        """Give the vector whose bit q is x[v]·y[w], where gate q has the inputs (v, w)."""
        (xa, xb, xc), (ya, yb, yc) = self.split(x), self.split(y)
        return self.join(xc & ya, xb & yc, xa & yb)


lowmc = cache(LowMC)


class Tree:
    """[Trees]"""

    def __init__(self, leaves: int) -> None:
        self.depth = (leaves - 1).bit_length()
        self.first = (1 << self.depth) - 1
        self.E = self.first + leaves
        self.existing = self.marked(range(leaves))

    def above(self, leaf: int, height: int) -> int:
        return ((self.first + leaf + 1) >> height) - 1

    def marked(self, leaves: Iterable[int]) -> set[int]:
        return {self.above(i, height) for i in leaves for height in range(self.depth + 1)}

    def seed_nodes(self, hidden: list[int]) -> list[int]:
        """[Seed trees]"""
        unmarked = self.existing - self.marked(hidden)
        out: list[int] = []
        for height in range(self.depth):
            for i in hidden:
                x = self.above(i, height)
                s = x + 1 if x % 2 else x - 1
                if s in unmarked:
                    if 2 * s + 2 == self.E:
                        s = 2 * s + 1
                    if s not in out:
                        out.append(s)
        return out

    def grow(self, ps: Params, given: Nodes, salt: bytes, t: int) -> dict[int, bytes]:
        """[Seed trees] Give the seeds of the leaves below the given nodes, by leaf number."""
        seed = dict(given)
        for x in range(self.first):
            if x in seed:
                both = ps.H(b"\x01", seed[x], salt, le16(t), le16(x))
                seed[2 * x + 1] = both[: ps.sb]
                if 2 * x + 2 in self.existing:
                    seed[2 * x + 2] = both[ps.sb :]
        return {x - self.first: seed[x] for x in range(self.first, self.E) if x in seed}

    def merkle_nodes(self, opened: list[int]) -> list[int]:
        """[The Merkle tree]"""
        marked = self.marked(opened)
        nodes = [x for x in self.existing - marked if (x - 1) // 2 in marked]
        return sorted(nodes, key=lambda x: (x + 1) << (self.depth + 1 - (x + 1).bit_length()))

    def merkle_root(self, ps: Params, given: Nodes, Cv: dict[int, bytes], salt: bytes) -> bytes:
        """[The Merkle tree]"""
        node = given | {self.first + t: value for t, value in Cv.items()}
        for x in sorted((x for x in self.marked(Cv) if x < self.first), reverse=True):
            if 2 * x + 2 in self.existing:
                right = node[2 * x + 2]
            else:
                right = bytes(ps.hb) if 2 * x + 2 < self.E else b""
            node[x] = ps.H(b"\x03", node[2 * x + 1], right, salt, le16(x))
        return node[0]


PARTY_TREE = Tree(16)


class Repetition:
    """[One repetition] for the parties whose seeds follow from the given nodes."""

    def __init__(self, ps: Params, given: Nodes, salt: bytes, t: int) -> None:
        self.ps, self.cipher, self.suffix = ps, lowmc(ps.n), salt + le16(t)
        self.seed = PARTY_TREE.grow(ps, given, salt, t)
        self.mask: dict[int, list[int]] = {}
        self.helper: dict[int, list[int]] = {}
        for i, seed in self.seed.items():  # [Tapes]
            blocks = decode(ps.xof(seed + self.suffix + le16(i), ps.n), ps.n, 8)
            self.mask[i], self.helper[i] = blocks[0::2], blocks[1::2]

    def preprocess(self) -> list[int]:
        """[Preprocessing] Give aux, one vector for each round."""
        cipher = self.cipher
        lam = [reduce(xor, (self.mask[i][j] for i in range(16))) for j in range(4)] + [0]
        kappa = times(cipher.K0_inverse, lam[0])
        aux = []
        for j in range(4):
            mu = times(cipher.L_inverse[j], lam[j + 1] ^ times(cipher.K[j + 1], kappa))
            (ma, mb, mc), (a, b, c) = cipher.split(mu), cipher.split(lam[j])
            gamma = cipher.join(mb ^ a ^ b, ma ^ a, mc ^ a ^ b ^ c)
            helpers = reduce(xor, (self.helper[i][j] for i in range(15)))
            aux.append(cipher.gates(lam[j], lam[j]) ^ gamma ^ helpers)
        return aux

    def simulate(self, key: int, p: int, aux: list[int], msgs: dict[int, list[int]]) -> int:
        """[Simulation] msgs arrives with the hidden party's entry, and gains the others'."""
        cipher = self.cipher
        x = times(cipher.K[0], key) ^ p
        for j in range(4):
            for i, mask in self.mask.items():
                helper = aux[j] if i == 15 else self.helper[i][j]
                share = cipher.gates(x, mask[j]) ^ cipher.gates(mask[j], x) ^ helper
                msgs.setdefault(i, []).append(share)
            ands = reduce(xor, (msgs[i][j] for i in range(16)), cipher.gates(x, x))
            (a, b, c), (ca, bc, ab) = cipher.split(x), cipher.split(ands)  # [Encryption]
            y = cipher.join(a ^ bc, a ^ b ^ ca, a ^ b ^ c ^ ab)
            x = times(cipher.L[j], y) ^ cipher.RC[j] ^ times(cipher.K[j + 1], key)
        return x

    def commit(self, aux: list[int], given: dict[int, bytes]) -> bytes:
        """[Commitments] Give Ch[t]. The prefix 0x00 is what sets the -ds sets apart."""
        com = dict(given)
        for i, seed in self.seed.items():
            extra = encode(aux, self.ps.n) if i == 15 else b""
            com[i] = self.ps.H(b"\x00", seed, extra, self.suffix, le16(i))
        return self.ps.H(*(com[i] for i in range(16)))


def chunks(D: bytes, z: int) -> list[int]:
    """[The challenge] A chunk's first bit is its least significant."""
    bits = [byte >> (7 - i) & 1 for byte in D for i in range(8)]
    return [sum(bits[k * z + e] << e for e in range(z)) for k in range(len(bits) // z)]


def expand(ps: Params, h: bytes) -> tuple[list[int], list[int]]:
    """[The challenge] Give LC and LP."""
    LC: list[int] = []
    LP: list[int] = []
    D = h
    while len(LC) < ps.u:
        for value in chunks(D, (ps.T - 1).bit_length()):
            if len(LC) < ps.u and value < ps.T and value not in LC:
                LC.append(value)
        D = ps.H(b"\x01", D)
    while len(LP) < ps.u:
        LP += chunks(D, 4)[: ps.u - len(LP)]
        D = ps.H(b"\x01", D)
    return LC, LP


def check(public_key: bytes, message: bytes, signature: bytes) -> None:
    """[Verifying] Raise Refused, with the reason, unless the signature is valid."""
    require(public_key[:1] in SETS, "key identifier")  # Step 1
    ps, pk = SETS[public_key[:1]], public_key[1:]
    n, T, u, sb, hb, nb, gb = ps
    require(len(pk) == 2 * nb, "key length")
    [C], [p] = decode(pk[:nb], n, 1), decode(pk[nb:], n, 1)

    require(len(signature) >= hb, "signature length")  # Step 2
    read = BytesIO(signature).read
    h = read(hb)
    LC, LP = expand(ps, h)

    tree = Tree(T)  # Step 3, with the layout of [Signing]
    f, e = len(tree.seed_nodes(LC)), u - LP.count(15)
    length = hb + 32 + f * (sb + hb) + u * (4 * sb + nb + gb + hb) + e * gb
    require(len(signature) == length, "signature length")
    salt = read(32)
    top_seeds = {x: read(sb) for x in tree.seed_nodes(LC)}
    merkle_values = {x: read(hb) for x in tree.merkle_nodes(LC)}

    # Steps 4 and 6 take each proof as it is read. They do not depend on step 5.
    Ch, Cv = {}, {}
    for t, P in sorted(zip(LC, LP, strict=True)):
        repetition = Repetition(ps, {x: read(sb) for x in PARTY_TREE.seed_nodes([P])}, salt, t)
        aux = decode(read(gb), n, 4) if P != 15 else []
        [masked_key] = decode(read(nb), n, 1)
        msgs = {P: decode(read(gb), n, 4)}
        Ch[t] = repetition.commit(aux, {P: read(hb)})
        require(repetition.simulate(masked_key, p, aux, msgs) == C, "simulation")
        Cv[t] = ps.H(encode([masked_key], n), *(encode(msgs[i], n) for i in range(16)))

    for t, seed in tree.grow(ps, top_seeds, salt, 0).items():  # Step 5
        repetition = Repetition(ps, {0: seed}, salt, t)
        Ch[t] = repetition.commit(repetition.preprocess(), {})

    root = tree.merkle_root(ps, merkle_values, Cv, salt)  # Steps 7 and 8
    require(ps.H(*(Ch[t] for t in range(T)), root, salt, pk, message) == h, "challenge")


def verify(public_key: bytes, message: bytes, signature: bytes) -> bool:
    """Say whether the signature is valid under the raw public key. No bytes make it raise."""
    try:
        check(public_key, message, signature)
    except Refused:
        return False
    return True


def main(arguments: list[str]) -> int:
    """Give 0 for a valid signature, 1 for an invalid one, and 2 for bad usage."""
    if len(arguments) != 3:
        print("usage: ds_verifier.py RAW_PUBLIC_KEY FILE SIGNATURE", file=sys.stderr)
        return 2
    try:
        public_key, message, signature = (Path(name).read_bytes() for name in arguments)
    except OSError as error:
        print(error, file=sys.stderr)
        return 2
    valid = verify(public_key, message, signature)
    print("valid" if valid else "invalid")
    return 0 if valid else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
