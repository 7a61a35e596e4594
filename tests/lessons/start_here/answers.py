HEAD = "def first_loader(samples, batch_size): return "

WRONG = {
    "first_loader": [
        (HEAD + "DataLoader(samples, shuffle=True)", "get `batch_size`?"),
        (HEAD + "DataLoader(samples, 2)", "get `batch_size`?"),
        (HEAD + "DataLoader(samples, batch_size, shuffle=True)", "in the order of the list"),
        (HEAD + "DataLoader(sorted(samples), batch_size)", "in the order of the list"),
        (HEAD + "DataLoader(list(dict.fromkeys(samples)), batch_size)", "[[7, 3, 0]]"),
        (HEAD + "DataLoader(samples, batch_size, drop_last=True)", "last, shorter batch"),
        (HEAD + "DataLoader(samples, None)", "a group of samples"),
        (HEAD + "DataLoader(samples, batch_size, sampler=iter(range(len(samples))))", "A second"),
        (HEAD + "list(DataLoader(samples, batch_size))", "asks for a `DataLoader`"),
        (HEAD + "print(3)", "`return` its result"),
        (HEAD + "DataLoader(samples, size)", "NameError"),
    ]
}
RIGHT = {
    "first_loader": [
        HEAD + "DataLoader(samples, batch_size, shuffle=False, drop_last=False)",
        HEAD + "DataLoader(samples, batch_size, collate_fn=list)",
        "import torch\n" + HEAD + "DataLoader(torch.tensor(samples), batch_size)",
    ]
}
