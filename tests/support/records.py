"""Plain records, for the tests of the rules."""

from loaderlab.recording.fingerprints import RICH, digest, fingerprint, marks_of
from loaderlab.recording.passes import Pass, Seen
from loaderlab.recording.rows import Table


def batch(samples, label=lambda sample: sample % 2, keys=None):
    """Each of ``samples`` stands for an array of its own."""
    columns = {
        "x": marks_of(digest(repr(sample)) | RICH for sample in samples),
        "y": marks_of(fingerprint(label(sample)) for sample in keys or samples),
    }
    return Seen(len(samples), Table(list(keys or [None] * len(samples)), columns))


def served(samples, name="served", epoch=0, complete=True, **options):
    done, samples = Pass(name, epoch, ended=complete), list(samples)
    for start in range(0, len(samples), 8):
        done.add(batch(samples[start : start + 8], **options), worker=0)
    return done


def counted(epoch, steps, samples, ended, **more):
    return Pass("counted", epoch, steps=steps, samples=samples, ended=ended, **more)
