package slack

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/slack-go/slack"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/session"
)

// previewRunes keeps a notification's text, escaped, well within the 4,000 bytes that an edit takes.
const previewRunes = 300

// content gives a post as rich text, in which Slack parses nothing: its own
// markup has no way to escape * or _. The text beside it is for notifications.
func content(post channel.Post) []slack.MsgOption {
	blocks := []slack.Block{richText(post.Text)}
	if len(post.Buttons) > 0 {
		var buttons []slack.BlockElement
		for i, button := range post.Buttons {
			label := slack.NewTextBlockObject(slack.PlainTextType, button.Label, false, false)
			buttons = append(buttons, slack.NewButtonBlockElement("choice"+strconv.Itoa(i), button.Value, label))
		}
		blocks = append(blocks, slack.NewActionBlock("", buttons...))
	}
	return []slack.MsgOption{
		slack.MsgOptionBlocks(blocks...),
		slack.MsgOptionText(session.Excerpt(post.Text.String(), previewRunes), true),
		slack.MsgOptionParse(false),
	}
}

func richText(text channel.Text) *slack.RichTextBlock {
	block := slack.NewRichTextBlock("")
	var section *slack.RichTextSection
	for i, span := range text {
		if span.Style == channel.CodeBlock {
			section = nil
			block.Elements = append(block.Elements, &slack.RichTextPreformatted{
				Type:     slack.RTEPreformatted,
				Elements: []slack.RichTextSectionElement{slack.NewRichTextSectionTextElement(span.Text, nil)},
			})
			continue
		}
		if i > 0 && section == nil { // a code block ends its line by itself
			span.Text = strings.TrimPrefix(span.Text, "\n")
		}
		if span.Text == "" {
			continue
		}
		if section == nil {
			section = slack.NewRichTextSection()
			block.Elements = append(block.Elements, section)
		}
		section.Elements = append(section.Elements, elements(span)...)
	}
	return block
}

// elements returns a span's text and links. Slack does not link the addresses in rich text by itself.
func elements(span channel.Span) (all []slack.RichTextSectionElement) {
	var style *slack.RichTextSectionTextStyle
	if s := span.Style; s != 0 {
		style = &slack.RichTextSectionTextStyle{Bold: s&channel.Bold != 0, Italic: s&channel.Italic != 0, Strike: s&channel.Strike != 0, Code: s&channel.Code != 0}
	}
	if span.URL != "" {
		return append(all, slack.NewRichTextSectionLinkElement(span.URL, span.Text, style))
	}
	done := 0
	text := func(end int) {
		if end > done {
			all = append(all, slack.NewRichTextSectionTextElement(span.Text[done:end], style))
		}
	}
	for _, at := range bareURL().FindAllStringIndex(span.Text, -1) {
		text(at[0])
		all, done = append(all, slack.NewRichTextSectionLinkElement(span.Text[at[0]:at[1]], "", style)), at[1]
	}
	text(len(span.Text))
	return all
}

var bareURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`https?://\w[^\s<>"]*[\w/=#]`) })
