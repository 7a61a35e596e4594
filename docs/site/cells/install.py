def install(course: str, packages: dict[str, str]) -> None:
    """Add the course, and those packages that are missing. All others keep their versions."""
    import importlib
    import re
    import subprocess
    import sys
    import tempfile
    from pathlib import Path

    def pip(*words: str) -> str:
        command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *words]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            raise RuntimeError(f"pip {' '.join(words)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    pip("install", "--no-deps", "--force-reinstall", course)
    versions = pip("list", "--format=freeze")
    present = re.findall(r"^[^=\n]+", re.sub(r"[_.]", "-", versions.lower()), flags=re.M)
    if missing := [wanted for name, wanted in packages.items() if name not in present]:
        with tempfile.TemporaryDirectory() as folder:
            keep = Path(folder, "versions.txt")
            keep.write_text(versions, encoding="utf-8")
            pip("install", "--no-warn-conflicts", "--constraint", str(keep), *missing)
    importlib.invalidate_caches()
    print("The lesson is ready.")
