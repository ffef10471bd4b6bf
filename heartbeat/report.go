package heartbeat

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/pulsegate/pulsegate/session"
)

// Quiet is the answer with which a heartbeat or schedule says that it has nothing to report.
const Quiet = "HEARTBEAT_OK"

// quietToken matches Quiet together with the Markdown and punctuation that models put around it.
var quietToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?i)[*_~`\"'\\[(]*HEARTBEAT\\\\?_OK[*_~`\"'\\]).!]*")
})

// Report returns what a beat or job that ends like this has to tell the user, or "" for nothing.
func Report(origin session.Origin, end session.Closing) string {
	switch {
	case end.Status == session.StatusError && origin.Source == session.SourceSchedule:
		return fmt.Sprintf("A scheduled job failed (%s): %s", origin.Reason, end.Error) // a heartbeat's errors are counted instead
	case end.Status != session.StatusDone || end.Answer == nil:
		return ""
	}
	text := quietToken().ReplaceAllString(end.Answer.Text, "")
	hasSubstance := func(r rune) bool { return unicode.In(r, unicode.L, unicode.N, unicode.So) }
	if text != end.Answer.Text && !strings.ContainsFunc(text, hasSubstance) {
		return ""
	}
	return strings.TrimSpace(text)
}
