"""A project whose build needs no package, and whose requirements only its build knows."""

BUILD_BACKEND = """
    import pathlib, zipfile

    def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
        name = "mine-1.0-py3-none-any.whl"
        with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
            wheel.write("src/mine.py", "mine.py")
            requires = ""
            for requirement in pathlib.Path("requires.txt").read_text().split():
                requires += f"Requires-Dist: {requirement}\\n"
            info = "mine-1.0.dist-info"
            wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: mine\\nVersion: 1.0\\n" + requires)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
            wheel.writestr(f"{info}/RECORD", f"mine.py,,\\n{info}/METADATA,,\\n{info}/WHEEL,,\\n")
        return name
"""


def write_installable(project, requires):
    project.write("pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']")
    project.write("backend.py", BUILD_BACKEND)
    project.write("requires.txt", requires)
    project.write("src/mine.py", "ANSWER = 41")
    project.write("repro/answer.py", "import mine\nassert mine.ANSWER == 42")
