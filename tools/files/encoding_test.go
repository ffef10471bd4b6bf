package files_test

import "testing"

func TestOtherEncodingsAreReadOrFlagged(t *testing.T) {
	w := newWorkspace(t, tree{"latin": "th\xe9\n", "wide": "\xff\xfet\x00h\x00\xe9\x00\n\x00"})
	w.gives("read_file", args{"path": "latin"}, "th?\n\n[Not UTF-8: each ? may stand for other characters. Read it again with an encoding, such as windows-1252.]")
	w.gives("read_file", args{"path": "latin", "encoding": "latin1"}, "thé\n")
	w.gives("read_file", args{"path": "wide"}, "thé\n")
	w.gives("grep", args{"pattern": "th"}, "latin:1:th? [not UTF-8]\nwide:1:thé\n")
	w.put("export", "green tea\x00,3.50\n")
	w.gives("read_file", args{"path": "export"}, "green tea\x00,3.50\n")
	w.gives("grep", args{"pattern": "green"}, "export:1:green tea\x00,3.50\n")
	w.put("program", "\x7fELF\x00\x01green")
	w.gives("grep", args{"pattern": "green", "path": "program"},
		"[No matches.]\n[1 could not be read, such as program: a binary file, or text in UTF-16 with no byte-order mark]\n")
	w.refuses("read_file", args{"path": "latin", "encoding": "klingon"}, "unknown encoding")
}

func TestEditsNeverMixEncodings(t *testing.T) {
	w := newWorkspace(t, tree{"latin": "th\xe9", "wide": "\xff\xfet\x00h\x00", "utf8": "thé"})
	edit := func(path, encoding, with string) args {
		return args{"path": path, "old": "t", "new": with, "encoding": encoding}
	}
	w.refuses("edit_file", edit("latin", "", "é"), "give its encoding")
	w.refuses("edit_file", edit("wide", "", "x"), "give its encoding")
	w.refuses("edit_file", edit("latin", "latin1", "世"), "a character that latin1 lacks")
	w.refuses("edit_file", edit("utf8", "latin1", "é"), "not in latin1")
	w.use("edit_file", edit("latin", "latin1", "é"))
	w.holds("latin", "\xe9h\xe9")
	w.use("edit_file", edit("wide", "utf-16le", "é"))
	w.holds("wide", "\xff\xfe\xe9\x00h\x00")
}
