project('on_version_1', 'c', 'cython')

import('python').find_installation(pure: false).extension_module('on_version_1', 'on_version_1.pyx')
