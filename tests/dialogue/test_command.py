import csv
import io

from facemil.cli import main


def align(tmp_path, *texts):
    paths = [tmp_path / name for name in ("e.srt", "e.txt")[: len(texts)]]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, encoding="utf-8")
    return main(["align", *map(str, paths)])


def test_align_prints_a_row_for_each_line(play, tmp_path, capsys):
    assert align(tmp_path, play.subtitles, play.transcript) == 0
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["start", "end", "speaker", "scene", "text"]
    assert [(int(scene), speaker, text) for _, _, speaker, scene, text in rows] == play.lines
    assert rows[1][:2] == ["4.0", "6.5"]


def test_dialogue_is_inert_in_a_spreadsheet(play, tmp_path, capsys):
    assert align(tmp_path, play.subrip(["ANN: =A1+A2"])) == 0
    assert capsys.readouterr().out.endswith(",Ann,0,'=A1+A2\n")


def test_the_wrong_transcript_is_one_line_and_no_rows(play, tmp_path, capsys):
    assert align(tmp_path, play.subtitles, "Ann: Quite another story.\nBo: Indeed so.") == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert "words matched" in printed.err


def test_subtitles_that_name_nobody_need_a_transcript(play, tmp_path, capsys):
    assert align(tmp_path, play.subtitles) == 2
    assert "give a transcript" in capsys.readouterr().err
