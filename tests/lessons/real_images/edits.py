from lesson_files import Edit

INVITED = [
    Edit(
        "augment = v2.Compose([v2.RandomResizedCrop(64), v2.RandomHorizontalFlip(),",
        "augment = v2.Compose([v2.RandomResizedCrop(64, scale=(0.5, 1)),",
        r"A training batch\n(\[\w+\] ?){12}",
        hides="cut off",
    ),
]


def numbers(seed, batch_size, crop, mask_size):
    return [
        (r"manual_seed\(\d\)", f"manual_seed({seed})"),
        (r"batch_size=\d+", f"batch_size={batch_size}"),
        (r"(CenterCrop\((?=130)|RandomCrop\((?=200)|ResizedCrop\((?=224|64))\d+", rf"\g<1>{crop}"),
        (r"Resize\(\(30, 45\)\)", f"Resize({mask_size})"),
    ]


NUMBERS = {"smaller": numbers(1, 1, 8, "(20, 30)"), "larger": numbers(99, 50, 290, "(400, 600)")}
