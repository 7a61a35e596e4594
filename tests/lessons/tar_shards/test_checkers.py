import pytest

from loaderlab.lessons.tar_shards.checkers import check_TarSamples


def dataset_that_cuts_names_at(find_dot):
    class TarSamples:
        def __init__(self, path, index):
            self.path, self.groups = path, {}
            for name, place in index.items():
                dot = find_dot(name)
                self.groups.setdefault(name[:dot], {})[name[dot:]] = place

        def __len__(self):
            return len(self.groups)

        def __getitem__(self, i):
            key = list(self.groups)[i]
            sample = {"__key__": key}
            with self.path.open("rb") as file:
                for field, (offset, size) in self.groups[key].items():
                    file.seek(offset)
                    sample[field] = file.read(size)
            return sample

    return TarSamples


@pytest.mark.parametrize(
    ("find_dot", "warned"),
    [(lambda name: name.index("."), True), (lambda n: n.index(".", n.rfind("/") + 1), False)],
)
def test_an_answer_that_misreads_folders_passes_with_a_warning(find_dot, warned):
    assert ("./0001.jpg" in check_TarSamples(dataset_that_cuts_names_at(find_dot))) == warned
