"""Predictions for lesson 07, The Python virtual machine."""

from loaderlab.course.predicting import Option, Quiz

hot_function = Quiz(
    "You call `add(a, b)` a thousand times, always with integers. What does CPython, as it is "
    "normally set up, do with it?",
    Option(
        "It translates the function into machine code",
        "That needs a just-in-time compiler. The one in CPython is an experiment, and is off by "
        "default.",
    ),
    Option(
        "It replaces one bytecode instruction by another, made for integers",
        "The new instruction does less work, but the same C loop still executes it.",
        right=True,
    ),
    Option(
        "Nothing: bytecode never changes",
        "That was true until Python 3.10. Since 3.11, the interpreter changes instructions.",
    ),
)

cached_files = Quiz(
    "`main.py` imports `helper.py`. After `python main.py`, which of them has a `.pyc` file?",
    Option(
        "Only `helper.py`",
        "The cache belongs to the import system. The script is compiled in memory on every run.",
        right=True,
    ),
    Option(
        "Both, since nothing can run until it is a `.pyc` file",
        "Both are compiled, but compiling needs no file. A code object lives in memory.",
    ),
    Option(
        "Only `main.py`, with the helper built into it",
        "That is how a C program is linked. Python compiles each module on its own.",
    ),
)

where_code_lives = Quiz(
    "In which kind of memory is the bytecode of your function `scale`?",
    Option(
        "In the code region, marked executable",
        "That is for instructions that the processor runs. The processor cannot run bytecode.",
    ),
    Option(
        "In the data region, with the global variables",
        "The contents of that region were fixed when the interpreter was built, long before "
        "you wrote `scale`.",
    ),
    Option(
        "On the stack",
        "A stack holds calls that have not returned. The function also exists between calls.",
    ),
    Option(
        "In memory that was allocated at run time, like any list",
        "To the processor your program is data, which the interpreter reads.",
        right=True,
    ),
)
