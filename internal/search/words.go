package search

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxWord is how many bytes of a word count.
const maxWord = 64

// span is a word of a text, as it was written.
type span struct {
	text string
	at   int
	// joined means that the word is a character of a script without spaces, and directly follows another.
	joined bool
}

// unspaced reports whether r is of a script in which spaces do not set words apart. Each
// such character counts as a word, and so does each pair of them.
func unspaced(r rune) bool {
	return r >= 0x0e00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}

func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9'
	}
	return r != 'ʼ' && (unicode.IsLetter(r) || unicode.IsNumber(r))
}

// isMark reports whether r belongs to the character before it.
func isMark(r rune) bool { return r >= 0x300 && (unicode.IsMark(r) || r == 'ﾞ' || r == 'ﾟ') }

// words yields the words of a text. An apostrophe parts words, and an emoji is one.
func words(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		unspacedEnd := -1
		for at := 0; at < len(text); {
			first, size := utf8.DecodeRuneInString(text[at:])
			end, alone := at+size, !inWord(first) || unspaced(first)
			if !inWord(first) && (first < 0x2190 || !unicode.Is(unicode.So, first)) {
				at = end
				continue
			}
			for end < len(text) {
				r, size := utf8.DecodeRuneInString(text[end:])
				if !isMark(r) && (alone || !inWord(r) || unspaced(r)) {
					break
				}
				end += size
			}
			word := span{text: text[at:min(end, at+maxWord)], at: at}
			if unspaced(first) {
				word.joined, unspacedEnd = at == unspacedEnd, end
			}
			if at = end; !yield(word) {
				return
			}
		}
	}
}

// plainLetters are the letters whose plain form Unicode does not give by decomposing them.
var plainLetters = strings.NewReplacer("ı", "i", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "æ", "ae", "œ", "oe", "ё", "е")

// fold returns a word without letter case, accents and differences of width.
func fold(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(word)
	}
	var plain []rune
	for _, r := range norm.NFKD.String(cases.Fold().String(word)) {
		// In the other scripts a mark makes another letter, such as й or が.
		accent := unicode.Is(unicode.Variation_Selector, r) || len(plain) > 0 && unicode.Is(unicode.Mn, r) &&
			unicode.In(plain[len(plain)-1], unicode.Latin, unicode.Greek, unicode.Arabic, unicode.Hebrew)
		if !accent {
			plain = append(plain, unicode.ToLower(r))
		}
	}
	return plainLetters.Replace(norm.NFC.String(string(plain)))
}

// stem takes the English or Russian ending off a folded word.
func stem(word string) string {
	env := snowballstem.NewEnv(word)
	switch first, _ := utf8.DecodeRuneInString(word); {
	case 'a' <= first && first <= 'z':
		english.Stem(env)
	case unicode.Is(unicode.Cyrillic, first):
		russian.Stem(env)
	}
	return env.Current()
}

// stopWords are the English words that say how a question is put, not what it is about.
const stopWords = " a about again all also am an and any are as at be been but by can could d did do does for from had has have he her him his how " +
	"i if in into is it its ll m me my of on or our please re s she should so some t than that the their them then there these they this " +
	"those to us ve was we were what when where which who whom why will with would you your "

func isStopWord(folded string) bool { return strings.Contains(stopWords, " "+folded+" ") }
