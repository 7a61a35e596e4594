"""What each instruction of CPython 3.11 to 3.14 does, in words."""

from loaderlab.lessons.bytecode.stepping import Recording

UNKNOWN = "is not described here. The documentation of the dis module explains it"
_CALL = "pops the arguments and the function, and pushes what the call returns"
_FOR_A_CALL = "and self, or else an attribute and NULL, ready for a call"

# Each key holds the full names of the instructions that the text is true of.
_TEXTS = {
    "NOP": "does nothing",
    "NOT_TAKEN": "does nothing: it marks the path on which there was no jump",
    "EXTENDED_ARG": "gives the next instruction one more byte for its argument",
    "LOAD_FAST LOAD_FAST_BORROW LOAD_FAST_CHECK": "pushes what a local variable's slot holds",
    "LOAD_FAST_LOAD_FAST LOAD_FAST_BORROW_LOAD_FAST_BORROW": "pushes what two slots hold",
    "LOAD_FAST_AND_CLEAR": "pushes a variable's value, or else NULL, and empties its slot",
    "STORE_FAST": "pops the top entry into a local variable's slot",
    "STORE_FAST_LOAD_FAST": "pops a value into the first variable, and pushes the second variable",
    "STORE_FAST_STORE_FAST": "pops two values into two local variables",
    "DELETE_FAST": "empties a local variable's slot",
    "LOAD_CONST LOAD_COMMON_CONSTANT": "pushes a constant",
    "LOAD_SMALL_INT": "pushes a small whole number",
    "LOAD_ASSERTION_ERROR": "pushes the class AssertionError",
    "LOAD_BUILD_CLASS": "pushes the function that builds classes",
    "LOAD_GLOBAL": "looks for a name in the globals, then in the built-ins, and pushes its value",
    "STORE_GLOBAL": "pops a value into a global variable",
    "DELETE_GLOBAL": "deletes a global variable",
    "MAKE_CELL": "puts a cell in a slot. A cell holds a variable that inner functions share",
    "LOAD_CLOSURE": "pushes a cell, which holds a variable that inner functions share",
    "LOAD_DEREF": "pushes the value in a cell, which holds a variable that functions share",
    "STORE_DEREF": "pops a value into a cell, which holds a variable that functions share",
    "DELETE_DEREF": "empties a cell, which holds a variable that functions share",
    "LOAD_ATTR": "pops an object and pushes its attribute",
    "LOAD_METHOD": f"pops an object. It pushes a method {_FOR_A_CALL}",
    "LOAD_SPECIAL": f"pops an object. It pushes a special method {_FOR_A_CALL}",
    "LOAD_SUPER_ATTR": "pops super, a class and self, and pushes an attribute of a parent class",
    "STORE_ATTR": "pops an object and a value, and sets the object's attribute",
    "DELETE_ATTR": "pops an object and deletes its attribute",
    "BINARY_SUBSCR": "pops an index and a container, and pushes the item",
    "STORE_SUBSCR": "pops an index, a container and a value, and sets the item",
    "DELETE_SUBSCR": "pops an index and a container, and deletes the item",
    "BINARY_SLICE": "pops an end, a start and a container, and pushes the slice",
    "STORE_SLICE": "pops an end, a start, a container and values, and sets the slice",
    "BINARY_OP": "pops two values and pushes the result of the operation",
    "COMPARE_OP IS_OP CONTAINS_OP": "pops two values and pushes the result of the test",
    "UNARY_NEGATIVE UNARY_POSITIVE UNARY_INVERT UNARY_NOT CALL_INTRINSIC_1": (
        "replaces the top value by the result of the operation"
    ),
    "CALL_INTRINSIC_2": "replaces the top two values by the result of the operation",
    "TO_BOOL": "replaces the top value by bool() of it",
    "POP_TOP": "pops a value and drops it",
    "COPY": "pushes a value that is on the stack already. 1 means the top one",
    "SWAP": "swaps the top entry with a lower one. 2 means the one just under it",
    "PUSH_NULL": "pushes NULL",
    "GET_ITER": "replaces the top value by iter() of it",
    "FOR_ITER": "asks the iterator on top for its next item",
    "END_FOR POP_ITER": "pops what a finished loop left on the stack",
    "JUMP_FORWARD JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT": "always jumps",
    "JUMP_IF_FALSE_OR_POP": "jumps if the top value is false, and otherwise pops it",
    "JUMP_IF_TRUE_OR_POP": "jumps if the top value is true, and otherwise pops it",
    "PRECALL": "prepares a call. If that is to a bound method, it splits it into function and self",
    "KW_NAMES": "notes the names of the keyword arguments of the next call",
    "CALL CALL_FUNCTION_EX": _CALL,
    "CALL_KW": f"pops the names of the keyword arguments. Then it {_CALL}",
    "MAKE_FUNCTION": "pops a code object, with any extras under it, and pushes a new function",
    "SET_FUNCTION_ATTRIBUTE": "gives the function on top the value under it, and removes that",
    "BUILD_LIST BUILD_TUPLE BUILD_SET": "pops this many items, and pushes a container of them",
    "BUILD_MAP": "pops this many pairs of key and value, and pushes a dict of them",
    "BUILD_CONST_KEY_MAP": "pops a tuple of keys and their values, and pushes a dict",
    "BUILD_SLICE": "pops the parts of a slice, and pushes the slice",
    "BUILD_STRING": "pops this many strings, and pushes them joined into one",
    "LIST_APPEND SET_ADD": "pops a value and adds it to a container lower on the stack",
    "MAP_ADD": "pops a value and a key, and adds them to a dict lower on the stack",
    "LIST_EXTEND SET_UPDATE DICT_UPDATE DICT_MERGE": (
        "pops a value, and adds all its items to a container lower on the stack"
    ),
    "LIST_TO_TUPLE": "replaces the list on top by a tuple",
    "UNPACK_SEQUENCE": "pops a value and pushes its items, with the first on top",
    "UNPACK_EX": "pops a value and pushes its items, with a list for the name that has a *",
    "FORMAT_VALUE": "pops a value, and its format if it has one, and pushes it as text",
    "FORMAT_WITH_SPEC": "pops a format and a value, and pushes the value as text",
    "FORMAT_SIMPLE CONVERT_VALUE": "replaces the top value by text",
    "IMPORT_NAME": "pops two settings of an import, and pushes the module",
    "IMPORT_FROM": "pushes an attribute of the module on top",
    "BEFORE_WITH": "pops an object, and pushes its __exit__ and the result of its __enter__",
    "WITH_EXCEPT_START": "calls __exit__ with the exception, and pushes the result",
    "RAISE_VARARGS": "raises an exception",
    "RERAISE": "pops an exception and raises it again",
    "PUSH_EXC_INFO": "puts the exception that was being handled, or None, under the new one",
    "CHECK_EXC_MATCH": "pops a class, and pushes whether the exception under it has that class",
    "POP_EXCEPT": "ends a handler: it pops the exception that was being handled before, or None",
    "CHECK_EG_MATCH": "splits a group of exceptions into the rest and those of the class on top",
    "PREP_RERAISE_STAR": "combines the exceptions that are left after except*",
    "BUILD_INTERPOLATION": "pops the parts of one {field} of a t-string, and pushes the field",
    "BUILD_TEMPLATE": "pops the fields and the strings of a t-string, and pushes the template",
    "GET_LEN": "pushes len() of the top value",
    "MATCH_SEQUENCE": "pushes whether the top value is a sequence",
    "MATCH_MAPPING": "pushes whether the top value is a mapping",
    "MATCH_KEYS": "pushes the values that the mapping has for these keys, or None",
    "MATCH_CLASS": "pops names, a class and a value, and pushes the matching attributes, or None",
    "RETURN_VALUE": "pops a value and returns it to the caller",
    "RETURN_CONST": "returns a constant to the caller",
}
_MEANINGS = {name: text for names, text in _TEXTS.items() for name in names.split()} | {
    f"POP_JUMP{way}_IF_{test}": f"pops a value, and jumps if it is {words}"
    for way in ("", "_FORWARD", "_BACKWARD")
    for test, words in [
        ("TRUE", "true"),
        ("FALSE", "false"),
        ("NONE", "None"),
        ("NOT_NONE", "not None"),
    ]
}


def meaning(recording: Recording, index: int) -> str:
    """What the instruction of ``recording.steps[index]`` is for, and what it did this time."""
    step, *following = recording.steps[index : index + 2]
    current = recording.instructions[step.position]
    text = _MEANINGS.get(current.name, UNKNOWN)
    for_a_call = " + " in current.argument  # dis prints "NULL + abs", or "abs + NULL"
    if for_a_call and current.name == "LOAD_ATTR":
        text = _MEANINGS["LOAD_METHOD"]
    elif for_a_call and current.name == "LOAD_SUPER_ATTR":
        text += ". It also pushes self or NULL, ready for a call"
    elif for_a_call and current.name == "LOAD_GLOBAL":
        text += ". It also pushes NULL, ready for a call"
    if not following and recording.error is not None:
        return f"{text}. The call then ends with {type(recording.error).__name__}."
    if not following:
        return f"{text}."
    arrived = following[0].position
    if recording.instructions[arrived].is_handler:
        return f"{text}. An exception was raised here, and its handler starts at {arrived}."
    if current.target is None:
        return f"{text}."
    if current.name == "FOR_ITER":
        ended = f"There is none, so it pops the iterator and jumps to {arrived}"
        if recording.instructions[arrived].name == "POP_ITER":
            ended = f"There is none, so it jumps to {arrived}"
        if arrived != current.target:
            ended += ", past END_FOR"
        return f"{text}. {'It pushes the item' if arrived == step.position + 1 else ended}."
    if current.target == step.position + 1:
        return f"{text}. The jump leads to the next instruction."
    outcome = (
        f"It jumps to {arrived}" if arrived == current.target else "This time it does not jump"
    )
    return f"{text}. {outcome}."
