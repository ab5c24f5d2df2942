"""Add ROS's files to the package that pyproject.toml describes: messages, launch files, params."""

import sys
from pathlib import Path

from setuptools import Distribution, setup

# isort: split
# setuptools supplies distutils, so it is imported first.
from distutils.command.install_data import install_data

sys.path.insert(0, str(Path(__file__).resolve().parent / "build_support"))
import messages
import present
import share


class RosDistribution(Distribution):
    def parse_config_files(self, *arguments, **options) -> None:
        super().parse_config_files(*arguments, **options)
        self.install_requires = present.fitted(self.install_requires)
        self.metadata.install_requires = self.install_requires

    def has_ext_modules(self) -> bool:
        """Compiled messages tie the wheel to one platform and Python."""
        return messages.wanted()

    def has_data(self) -> bool:
        """An editable wheel gets the data files only if this method exists."""
        return True


class InstallWithMessages(install_data):
    """Put the messages in the wheel's .data folder, which normal and editable wheels both have."""

    def run(self) -> None:
        super().run()
        if messages.wanted():
            wheel_data = Path(self.install_dir).parent
            if wheel_data.suffix != ".data":
                raise SystemExit("Install TimelyNet with pip or colcon, not by running setup.py.")
            self.copy_tree(str(messages.build()), str(wheel_data))


setup(
    distclass=RosDistribution,
    cmdclass={"install_data": InstallWithMessages},
    setup_requires=messages.requirements() if messages.wanted() else [],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/timelynet"]),
        ("share/timelynet", ["package.xml"]),
        *((f"share/timelynet/{path.parent}", [str(path)]) for path in share.files(Path())),
    ],
)
