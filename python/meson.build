# The Python module. It is pure, so one wheel serves every Python.
import('python').find_installation(pure: true).install_sources(
  'nxcc/__init__.py',
  'nxcc/_bridge.py',
  'nxcc/_check.py',
  'nxcc/_command.py',
  'nxcc/_compare.py',
  'nxcc/_compile.py',
  'nxcc/_emulate.py',
  'nxcc/_executable.py',
  'nxcc/_jax.py',
  'nxcc/_model.py',
  'nxcc/py.typed',
  subdir: 'nxcc',
)
