from lesson_files import Edit

BODY = "        result = result + pixel * 2\n"
WIDGET = "explore_bytecode(total, [10, 20, 30])"
SOURCE = 'source = "pixel * 2 + 1"'

INVITED = [
    Edit("128.0 * 128", "32.0 * 32", shows=r"same result: True\s+Time for 1,024 pixels"),
    Edit(SOURCE, 'source = "abs(pixel - 30)"', shows=r"(?s)'abs'.*Call .*gives 10", then=1),
    Edit("24 * 60 * 60", "60 * 60", shows=r"\[3600\]"),
    Edit(BODY, f"        if pixel > 15:\n    {BODY}", shows=r"POP_JUMP\w+ to \d+"),
    Edit(BODY, "        result = result + abs(pixel)\n", shows=r"stack after\s+\[.*NULL.*\]"),
    Edit(BODY, BODY * 40, shows=r"EXTENDED_ARG 1\s+\d+ FOR_ITER|24 of its \d+ instructions"),
    Edit(
        WIDGET,
        "explore_bytecode(total, torch.arange(6).view(2, 3))",
        shows=r"(?s)tensor\(\[0, 1, 2\]\).*pixels +tensor\(\[\[0, 1, 2\], \[3, 4, 5\]\]\)",
        hides="None",
    ),
    Edit(WIDGET, "explore_bytecode(total, [10, None])", shows="ends with TypeError"),
    Edit("def total(", "@torch.no_grad()\ndef total(", shows=r"total\(\[10, 20, 30\]\): step 9"),
    Edit(WIDGET, "explore_bytecode(total, [])", shows=r"total\(\[\]\): step"),
    Edit(
        WIDGET,
        "explore_bytecode(torch.nn.functional.relu, image)",
        shows=r"relu\(<float32 tensor of shape",
    ),
    Edit(WIDGET, "explore_bytecode(torch.nn.ReLU().forward, image[:2])", shows=r"self +<ReLU>"),
    Edit("sizes = (10, 1000)", "sizes = (0, 10**6)", shows=r"with_tensor, 1,024 pixels +6\b"),
    Edit("= 64", "= 128", shows="the program says: 128"),
    Edit("islice(samples, 3)", "islice(samples, 200)", shows=r"frame holds \{\}"),
]

NUMBERS = {
    "smaller": [
        (r"128\.0 \* 128", "1.0"),
        (r"\[10, 20, 30\]", "[]"),
        (r"\(10, 1000\)", "(1,)"),
        (r"range\(1000?\)", "range(2)"),
        (r"= 32", "= 1"),
        (r"args=\(100_000,\)", "args=(1,)"),
    ],
    "larger": [
        (r"128\.0 \* 128", "256.0 * 256"),
        (r"\[10, 20, 30\]", "list(range(500))"),
        (r"\(10, 1000\)", "(10, 1000, 50_000)"),
        (r"range\(1000?\)", "range(5000)"),
        (r"= 32", "= 4096"),
        (r"args=\(100_000,\)", "args=(150_000,)"),
    ],
}
