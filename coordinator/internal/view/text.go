// Package view shows a cluster's state to a person: live in a terminal, and as plain lines when piped.
package view

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Clean makes text safe to print: whatever a node or a file says, it cannot move the cursor, set a
// title, reorder a line or start a new one.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Style colours text, or leaves it alone when false.
type Style bool

func (s Style) paint(style ansi.Style, text string) string {
	if !s || text == "" {
		return text
	}
	return style.Styled(text)
}

func (s Style) bold(text string) string  { return s.paint(ansi.Style{}.Bold(), text) }
func (s Style) faint(text string) string { return s.paint(ansi.Style{}.Faint(), text) }

func (s Style) colour(colour ansi.BasicColor, text string) string {
	return s.paint(ansi.Style{}.ForegroundColor(colour), text)
}

// table aligns cells that may hold colour.
func table(rows [][]string) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func span(d time.Duration) string {
	d = max(d, 0)
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return Clean(text)
}
