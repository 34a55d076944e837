package messages

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add the source's new messages to catalogue.txt, and sort it")

const (
	// elsewhere is the section of the texts that Go or a library words, or that no one format gives.
	elsewhere = "elsewhere"
	// gone is the section into which -update moves what the source no longer has.
	gone = "gone"
)

func TestTheCatalogueHasTheMessagesOfTheSource(t *testing.T) {
	unplaced, placed := map[string]*entry{}, map[string]bool{}
	for _, e := range catalogue() {
		unplaced[e.english] = e
	}
	var sorted []entry
	for _, text := range sourceTexts(t) {
		e := unplaced[text.format]
		if e == nil && text.isMessage && !placed[text.format] {
			digest := sha256.Sum256([]byte(text.format))
			e = &entry{code: fmt.Sprintf("%x", digest[:3]), english: text.format}
			t.Errorf("%s has a new message: %s", text.file, text.format)
		}
		if e != nil && e.section != elsewhere {
			sorted, placed[text.format] = append(sorted, entry{section: text.file, code: e.code, english: e.english, chinese: e.chinese}), true
			delete(unplaced, text.format)
		}
	}
	for _, section := range []string{elsewhere, gone} {
		for _, e := range catalogue() {
			if !placed[e.english] && (e.section == elsewhere) == (section == elsewhere) {
				sorted = append(sorted, entry{section: section, code: e.code, english: e.english, chinese: e.chinese})
				if section == gone {
					t.Errorf("the source no longer has %s: %s", e.code, e.english)
				}
			}
		}
	}
	if *update {
		writeCatalogue(t, sorted)
	}
	if t.Failed() {
		t.Log("the head of catalogue.txt says what to do")
	}
}

func writeCatalogue(t *testing.T, entries []entry) {
	t.Helper()
	head, _, _ := strings.Cut(catalogueText, "\n[")
	var text strings.Builder
	text.WriteString(head)
	for i, e := range entries {
		if i == 0 || e.section != entries[i-1].section {
			fmt.Fprintf(&text, "\n[%s]\n", e.section)
		}
		fmt.Fprintf(&text, "%s %s\n", e.code, e.english)
		if e.chinese != "" {
			fmt.Fprintf(&text, "       %s\n", e.chinese)
		}
	}
	if err := os.WriteFile("catalogue.txt", []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
}

// setting matches what the reader must type as it is: a flag, a property, or a command.
var setting = regexp.MustCompile(`--[a-z]+(-[a-z]+)*|(csp|spring|server)(\.[a-z-]*[a-z])+|muster (rules|jobs) [a-z]+`)

func TestEveryMessageHasItsChineseWithTheSameParametersAndSettings(t *testing.T) {
	codes, formats := map[string]bool{}, map[string]bool{}
	for _, e := range catalogue() {
		if codes[e.code] || formats[e.english] {
			t.Errorf("%s is there twice: %s", e.code, e.english)
		}
		codes[e.code], formats[e.english] = true, true
		if e.chinese == "" {
			t.Errorf("%s lacks its Chinese: %s", e.code, e.english)
		}
		if e.chinese == "" || e.chinese == notAMessage {
			continue
		}
		want := setting.FindAllString(e.english, -1)
		for i, slot := range e.slots {
			if slot.verb == 'w' || slot.verb == 's' && slot.isMessage {
				want = append(want, fmt.Sprintf("<%d>", i+1))
			} else {
				want = append(want, fmt.Sprintf("{%d}", i+1))
			}
		}
		got := append(setting.FindAllString(e.chinese, -1), placeholder.FindAllString(e.chinese, -1)...)
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(slices.Compact(got), slices.Compact(want)) {
			t.Errorf("%s has %q, and needs %q: %s", e.code, got, want, e.english)
		}
	}
}

func TestEveryMessageIsFoundAgainInItsText(t *testing.T) {
	for _, e := range catalogue() {
		if e.chinese == "" || e.chinese == notAMessage || e.isWord() {
			continue
		}
		var text strings.Builder
		want := e.chinese
		for i, slot := range e.slots {
			english := map[byte]string{'d': fmt.Sprint(10 + i), 'q': fmt.Sprintf(`"not found: %d"`, i), 's': fmt.Sprint("name", i)}[slot.verb]
			chinese := english
			if slot.isMessage {
				english, chinese = "it never fires", "它永远不会触发"
			}
			text.WriteString(e.literals[i] + english)
			want = strings.NewReplacer(fmt.Sprintf("{%d}", i+1), chinese, fmt.Sprintf("<%d>", i+1), chinese).Replace(want)
		}
		text.WriteString(e.literals[len(e.slots)])
		if got := Parse(text.String()); got.Chinese() != want {
			t.Errorf("%s: %s\n got %s\nwant %s", e.code, text.String(), got.Chinese(), want)
		}
	}
}
