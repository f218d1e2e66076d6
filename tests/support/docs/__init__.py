"""Running a page of the manual as a reader would: top to bottom, in an empty folder.

| fence                    | what happens                                                        |
|--------------------------|---------------------------------------------------------------------|
| python                   | runs; a page has one namespace, and `await` works at the top        |
| sh                       | runs under `bash -e`; `cd` and `export` last to the end of the page |
| sh fails                 | must exit with 1, as a reported failure does                        |
| sh server                | must stay up, until the next server or the end of the page          |
| LANGUAGE title="FILE"    | is written to FILE                                                  |
| text, toml, json and kin | is only shown; TOML and JSON must parse                             |

Any other fence fails. The folder holds tower.ifc, `company_checks` is installed and allowed,
/path/to/plughost is a copy of the repository, and the model SDKs point at a scripted server.
`make` only confirms that the target exists, since `make test` would run these tests again.
"""
