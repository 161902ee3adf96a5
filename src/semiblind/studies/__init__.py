"""The papers' experiments, with figures and a report.

An app's study is a package of its name, which `semiblind study` finds by two modules.
`settings.StudySettings` has `seed` and `rows`, imports nothing heavy, and its docstring is the
command's help. `study.Study(recording, settings, scenario)` refuses data that will not do, and its
`run()` gives the results for `--json` and a `Report`.
"""
