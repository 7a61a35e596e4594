def download_progress() -> None:
    import base64
    import sys

    from IPython.display import HTML, display

    from loaderlab.course.verdicts import FILE, own_folder

    folder = own_folder()
    if folder is None or not (folder / FILE).exists():
        print("There is nothing to download yet. Try an exercise, and run its check.")
    elif "google.colab" in sys.modules:
        from google.colab import files

        files.download(str(folder / FILE))
    else:
        content = base64.b64encode((folder / FILE).read_bytes()).decode()
        link = f"data:application/json;base64,{content}"
        display(HTML(f'<a download="{FILE}" href="{link}">Download {FILE}</a>'))


download_progress()
