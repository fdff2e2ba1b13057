"""Running a function compiled, to compare it with Python's own answer."""

import numpy as np

from dwindle.compiler import Program
from dwindle.compiler.context import EXCHANGE, GENERATOR
from dwindle.compiler.layout import Layout
from dwindle.compiler.library import draws
from dwindle.compiler.values import parts

GAVE_UP = object()
_RESULT = EXCHANGE + 300


def compiled(function, samples, takes_rng=False):
    """Give a function of a tuple of arguments like `samples`, which may answer GAVE_UP."""
    given, result = Layout("the arguments", samples), Layout("the result")

    def entry(context):
        code = context.code
        generator = code.pointer("%memory", GENERATOR)
        draws.take_up(context, generator)
        arguments = parts(given.load(context, code.pointer("%memory", EXCHANGE)))
        value = context.call(function, *[draws.RNG] * takes_rng, *arguments)
        result.store(context, value, code.pointer("%memory", _RESULT))
        draws.copy_generator(context, context.generator, generator)

    program = Program({"f": entry}, rounds=10**6)
    memory = program.new_memory()

    def call(arguments, rng=None):
        words = given.encode(arguments)
        memory[EXCHANGE : EXCHANGE + len(words)] = words
        if rng is not None:
            memory[GENERATOR : GENERATOR + 6] = draws.words_of(rng)
        if program.call("f", memory):
            return GAVE_UP
        if rng is not None:
            draws.set_words(rng, memory[GENERATOR : GENERATOR + 4])
        return result.decode(memory[None, _RESULT : _RESULT + result.width])[0]

    return call


def assert_agrees(function, samples, least_share=1.0):
    """Compiled, it gives Python's value and class, or gives up, as it must where Python raises."""
    call, answered, answerable = compiled(function, samples), 0, 0
    for arguments in samples:
        try:
            with np.errstate(all="ignore"):
                expected = function(*arguments)
            answerable += 1
        except Exception:
            expected = GAVE_UP
        if (found := call(arguments)) is not GAVE_UP:
            assert repr(found) == repr(expected).replace("np.str_", ""), arguments
            answered += 1
    assert answerable and answered >= least_share * answerable
