project('texture', 'c', 'cython', default_options: ['buildtype=release'])

py = import('python').find_installation(pure: false)

# Cython needs the folder that holds the fastlbp package. Nothing is linked.
packages = run_command(
  py, '-c', 'import fastlbp, pathlib; print(pathlib.Path(fastlbp.__file__).parents[1])', check: true,
).stdout().strip()

py.extension_module('texture', 'texture.pyx', cython_args: ['-I', packages], install: true)
