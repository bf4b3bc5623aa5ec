from facemil.export import export_files as export_files
