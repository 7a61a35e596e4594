"""Predictions for lesson 08, Python's memory."""

from loaderlab.course.predicting import Option, Quiz

size_of_a_float = Quiz(
    "In C, a 64-bit floating-point number (a `double`) takes 8 bytes. "
    "How many does the Python float `1.0` take?",
    Option(
        "8",
        "That is the number alone. Python must also be able to tell, from the object itself, "
        "what it is and when to free it.",
    ),
    Option(
        "16",
        "That would be the number and its type. Python needs 8 more bytes, to know when the "
        "object can be freed.",
    ),
    Option(
        "24", "Eight for a count of references, eight for the type, eight for the number.", True
    ),
    Option(
        "It depends on the value",
        "That is true of an `int`, which grows with its digits. Every float has the same size.",
    ),
)

three_buckets = Quiz(
    "After `buckets = [[]] * 3` and `buckets[0].append(7)`, what is `buckets`?",
    Option(
        "`[[7], [], []]`",
        "That needs three inner lists. `[]` was evaluated once, and `*` repeats references.",
    ),
    Option("`[[7], [7], [7]]`", "There is one inner list, and three slots point to it.", True),
    Option(
        "`[[], [], []]`",
        "That would follow if `buckets[0]` gave you a copy. It gives you the object itself.",
    ),
)

append_to_a_full_list = Quiz(
    "A list is full, and you append one more item. What may get a new address?",
    Option(
        "Only the list's array of pointers",
        "The list object points to a separate array, so the array can be resized while every "
        "reference to the list, and to its items, stays valid.",
        True,
    ),
    Option(
        "The list, so its `id` changes",
        "Then every name and slot that points to the list would have to be found and changed. "
        "CPython never moves a list object.",
    ),
    Option(
        "The list and all its items",
        "The items are not inside the list. It holds only their addresses.",
    ),
)

keep_every_thousandth = Quiz(
    "A million floats fill about 30 arenas. You keep every thousandth and free the other 99.9%. "
    "How many of those arenas go back to the operating system?",
    Option(
        "All but one",
        "The floats that you keep would fit in one arena. But they would have to be moved there, "
        "and CPython never moves an object.",
    ),
    Option(
        "About half",
        "About half of the pools do become empty. But an arena is given back only when all its "
        "pools are empty.",
    ),
    Option(
        "Almost none",
        "Each arena still holds about 33 of your floats, and one is enough to keep it.",
        True,
    ),
)

collector_switched_off = Quiz(
    "You call `gc.disable()`, make an object, and delete its only name. When is it freed?",
    Option(
        "At the next `gc.collect()`",
        "Many languages work like that. CPython needs its collector only for objects that refer "
        "to each other.",
    ),
    Option("At once", "The count reaches zero, and that alone frees the object.", True),
    Option(
        "When the cell ends",
        "The interpreter does not know about cells. Only the object's count matters.",
    ),
)
