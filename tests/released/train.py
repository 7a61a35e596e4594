"""The program whose trace and ``watch`` report are stored in each release's folder."""

from torch.utils.data import DataLoader


def make_loader():
    return DataLoader(range(6), batch_size=2, num_workers=1)


if __name__ == "__main__":
    loader = make_loader()
    for _ in range(2):
        list(loader)
