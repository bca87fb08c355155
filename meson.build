project(
  'fastlbp',
  'c', 'cython',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

fs = import('fs')
py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  error('fastlbp needs the vector extensions of GCC or Clang. On Windows, set CC=clang.')
endif

# Results must not depend on the compiler's choices, so the build fails without these: no fused multiply-add,
# signed sums wrap, and memory may be read under another type.
exactness = cc.get_supported_arguments('-ffp-contract=off', '-fwrapv', '-fno-strict-aliasing', checked: 'require')
niceties = cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-Wno-unused-function')
add_project_arguments(exactness + niceties, language: 'c')

package = 'src/fastlbp'
modules = [
  '_core/kernels/definitions', '_core/platform/machine', '_core/run/binding', '_core/run/driver', '_core/run/grey',
  '_core/run/search', '_core/run/totals', '_core/run/transpose', 'capi',
]
headers = []
foreach folder, names : {
  'platform': ['machine'],
  'run': ['driver', 'job', 'spans', 'tiles', 'views'],
  'kernels': [
    'byte_labels', 'compare', 'comparison', 'contrast', 'definitions', 'extended', 'grid', 'labels', 'levels',
    'load', 'luma', 'mbp', 'measures', 'median', 'nearby', 'packing', 'ring', 'rounded', 'sinks', 'tile', 'vector',
  ],
}
  foreach name : names
    headers += f'_core/@folder@/@name@.pxd'
  endforeach
endforeach

header_files = files(package / 'capi.pxd')
foreach header : headers
  header_files += files(package / header)
endforeach
networks = custom_target(
  input: 'tools/write_networks.py', output: 'sorting_networks.pxd', command: [py, '@INPUT@', '@OUTPUT@'],
)
cython = [
  meson.get_compiler('cython').cmd_array(), '@INPUT@', '-o', '@OUTPUT@', '-I', meson.project_source_root() / 'src',
  '-I', meson.current_build_dir(),
  '-X', 'language_level=3,boundscheck=False,wraparound=False,cdivision=True,auto_pickle=False',
]

not_installed = headers + ['_core/kernels/vector.h']
translated = {}
foreach module : modules + ['_core/kernels/kernel_set']
  not_installed += module + '.pyx'
  translated += {
    module: custom_target(
      input: package / module + '.pyx', output: '@BASENAME@.c', depend_files: header_files, depends: networks,
      command: cython,
    ),
  }
endforeach

openmp = dependency('openmp', required: get_option('openmp'))
foreach module : modules
  py.extension_module(
    fs.name(module),
    translated[module],
    c_args: '-DFASTLBP_VERSION="@0@"'.format(meson.project_version()),
    dependencies: module == '_core/platform/machine' ? openmp : [],
    limited_api: '3.11',
    install: true,
    subdir: fs.parent('fastlbp' / module),
  )
endforeach

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mprefer-vector-width=512'],
  }
endif

# The kernels are translated to C once. Each copy gets its own flags, and the entry point that its name needs.
kernel_args = ['-DCYTHON_INLINE=inline __attribute__((always_inline))']
if cc.get_id() == 'gcc'
  # Expression replacement would bunch a ring's multiplications together, which costs a tenth of its speed.
  # Loops that clear a few vectors must not become calls of memset, which would keep them out of registers.
  kernel_args += ['-fno-tree-ter', '-fno-tree-loop-distribute-patterns', '--param=vect-max-version-for-alias-checks=20']
endif
foreach instruction_set, flags : instruction_sets
  foreach pixel_type : ['uint8', 'int16', 'float32', 'float64']
    name = f'@instruction_set@_@pixel_type@'
    py.extension_module(
      name,
      translated['_core/kernels/kernel_set'],
      c_args: kernel_args + flags + ['-DPIXEL_' + pixel_type.to_upper(), f'-DPyInit_kernel_set=PyInit_@name@'],
      include_directories: package / '_core/kernels',
      limited_api: '3.11',
      install: true,
      subdir: 'fastlbp/_core/kernels',
    )
  endforeach
endforeach

caches = []
foreach folder : [
  '', '_core', '_core/kernels', '_core/plan', '_core/platform', '_core/run', '_extract', '_io', '_io/datasets',
  '_io/images', '_io/output', '_io/volumes', '_models', '_search', '_validation', 'cli', 'descriptors',
]
  caches += folder / '__pycache__'
endforeach
install_subdir(
  package,
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: not_installed,
  exclude_directories: caches,
)
