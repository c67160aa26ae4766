"""Symbolic execution of Python code on integers, to have Z3 check the known-bits transfer functions.

A `SymbolicInt` is as unbounded as Python's own: its bit vector grows so that nothing overflows.
Whenever the code needs a truth value or a shift count, each possible one gives a path of its own.
"""

import operator

import z3

from irnb.analysis.bit_transfers import KnownBits, transfer
from irnb.ir import ops
from irnb.ir.types import I1, int_type
from irnb.research.prover.opcodes import encode
from irnb.research.prover.universe import Side, Universe


class Explorer:
    def __init__(self, assumptions):
        self.solver = z3.SolverFor("QF_BV")
        self.solver.add(assumptions)

    def paths(self, run):
        """What `run` gives on each path. Meanwhile the solver holds that path's condition."""
        self.pending = [[]]
        while self.pending:
            self.script, self.step = self.pending.pop(), 0
            self.solver.push()
            yield run()
            self.solver.pop()

    def value_of(self, term):
        if self.step == len(self.script):
            values = []
            self.solver.push()
            while self.is_possible():
                values.append(self.solver.model().eval(term, model_completion=True))
                self.solver.add(term != values[-1])
            self.solver.pop()
            self.pending += [[*self.script, value] for value in values[1:]]
            self.script.append(values[0])
        self.step += 1
        self.solver.add(term == self.script[self.step - 1])
        return self.script[self.step - 1]

    def is_possible(self, *conditions):
        answer = self.solver.check(*conditions)
        assert answer != z3.unknown
        return answer == z3.sat


def signed_term(value, size=0):
    """As a bit vector in two's complement, of at least `size` bits."""
    if isinstance(value, int):
        return z3.BitVecVal(value, max(size, value.bit_length() + 1))
    return z3.SignExt(size - value.size, value.term) if size > value.size else value.term


def size_of(value):
    return value.bit_length() + 1 if isinstance(value, int) else value.size


def _arithmetic(compute, room):
    def method(self, other):
        size = room(self.size, size_of(other))
        return SymbolicInt(self.explorer, compute(signed_term(self, size), signed_term(other, size)), size)

    return method


def _comparison(holds):
    def method(self, other):
        size = max(self.size, size_of(other))
        return z3.is_true(self.explorer.value_of(holds(signed_term(self, size), signed_term(other, size))))

    return method


class SymbolicInt:
    def __init__(self, explorer, term, size):
        self.explorer, self.term, self.size = explorer, term, size

    __and__ = __rand__ = _arithmetic(operator.and_, max)
    __or__ = __ror__ = _arithmetic(operator.or_, max)
    __xor__ = __rxor__ = _arithmetic(operator.xor, max)
    __add__ = __radd__ = _arithmetic(operator.add, lambda a, b: max(a, b) + 1)
    __sub__ = _arithmetic(operator.sub, lambda a, b: max(a, b) + 1)
    __rsub__ = _arithmetic(lambda a, b: b - a, lambda a, b: max(a, b) + 1)
    __mul__ = __rmul__ = _arithmetic(operator.mul, operator.add)
    __mod__ = _arithmetic(operator.mod, max)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = None

    def __invert__(self):
        return SymbolicInt(self.explorer, ~self.term, self.size)

    def __bool__(self):
        return self != 0

    def __int__(self):
        return self.explorer.value_of(self.term).as_signed_long()

    def __lshift__(self, count):
        return self * (1 << int(count))

    def __rlshift__(self, value):
        return value << int(self)

    def __rshift__(self, count):
        assert int(count) >= 0
        return SymbolicInt(self.explorer, self.term >> min(int(count), self.size - 1), self.size)

    def bit_length(self):
        magnitude, length = z3.If(self.term < 0, -self.term, self.term), z3.BitVecVal(0, 16)
        for n in range(self.size):
            length = z3.If(z3.Extract(n, n, magnitude) == 1, n + 1, length)
        return self.explorer.value_of(length).as_long()


def describes(zeros, ones, nonzero, value):
    bits = value.term
    return z3.Or(value.poison, z3.And(bits & zeros == 0, bits & ones == ones, z3.Implies(nonzero, bits != 0)))


def typing(op, width):
    """The types of the operands and of the result."""
    width = -(-width // 16) * 16 if op is ops.BSWAP else width
    narrow, wide = int_type(max(1, width // 2)), int_type(max(2, width))
    if op in (ops.TRUNC, ops.ZEXT, ops.SEXT):
        return ([wide], narrow) if op is ops.TRUNC else ([narrow], wide)
    return [slot.fixed or int_type(width) for slot in op.operands], I1 if op.result.fixed else int_type(width)


def flag_sets(op):
    """No flag, and each alone. Several together give what each gives, and more poison."""
    flags = op.flags & ~ops.FAST
    return [0, *(1 << n for n in range(flags.bit_length()) if flags >> n & 1)]


def find_mistake(op, width, flags, function=transfer):
    """Operands whose result lacks what `function` says of it; None if Z3 proves that there are none."""
    operands, result_type = typing(op, width)
    universe = Universe()
    values = [universe.new_input(type_) for type_ in operands]
    result, undefined = encode(Side(universe, "only"), op, result_type, values, flags)
    meanings = list(universe.definitions.values())
    masks = [
        (*z3.BitVecs(f"zeros{n} ones{n}", t.bits), z3.BitVec(f"nonzero{n}", 1))
        for n, t in enumerate(operands)
    ]
    explorer = Explorer(
        [describes(z, o, n == 1, value) for (z, o, n), value in zip(masks, values, strict=True)]
    )
    args = [
        KnownBits(type_.bits, *(SymbolicInt(explorer, z3.ZeroExt(1, each), each.size() + 1) for each in mask))
        for type_, mask in zip(operands, masks, strict=True)
    ]
    bits = result_type.bits
    for known in explorer.paths(lambda: function(op, bits, flags, args)):
        zeros, ones = (signed_term(each, bits + 1) for each in (known.zeros, known.ones))
        is_too_wide = z3.Or(z3.LShR(zeros, bits) != 0, z3.LShR(ones, bits) != 0)
        zeros, ones = z3.Extract(bits - 1, 0, zeros), z3.Extract(bits - 1, 0, ones)
        is_right = z3.Or(undefined, describes(zeros, ones, signed_term(known.nonzero) != 0, result))
        wrong = z3.Or(is_too_wide, z3.Not(is_right))
        if explorer.is_possible(z3.substitute_funs(wrong, *meanings) if meanings else wrong):
            return explorer.solver.model()
    return None
