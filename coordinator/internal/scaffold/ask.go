package scaffold

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/view"
)

// AnswerError is a flag that is wrong or missing, or questions that were left unanswered.
type AnswerError string

func (e AnswerError) Error() string { return string(e) }

// question is asked unless its flag was given.
type question struct {
	flag, text string
	// fallback is taken for an empty answer, and where nobody can be asked. A suggestion is a guess, and
	// is taken only for an empty answer.
	fallback, suggestion string
	choices              []choice
	// accept checks an answer and keeps it.
	accept func(string) error
}

type choice struct{ value, note string }

// asker puts questions. After an error it puts no more.
type asker struct {
	given map[string]string
	// in is nil where nobody can be asked.
	in      *bufio.Reader
	out     io.Writer
	missing []string
	err     error
}

func (k *asker) ask(ctx context.Context, q question) {
	answer, given := k.given[q.flag]
	switch {
	case k.err != nil:
	case !given && k.in != nil:
		k.err = k.prompt(ctx, q)
	case !given && q.fallback == "":
		k.missing = append(k.missing, fmt.Sprintf("  --%s: %s%s", q.flag, q.text, q.offers()))
	default:
		if !given {
			answer = q.fallback
		}
		if err := q.accept(answer); err != nil {
			k.err = AnswerError(fmt.Sprintf("--%s %q: %v%s", q.flag, answer, err, q.offers()))
		}
	}
}

func (q question) offers() string {
	if len(q.choices) == 0 {
		return ""
	}
	values := make([]string, len(q.choices))
	for i, c := range q.choices {
		values[i] = c.value
	}
	return " (one of " + strings.Join(values, ", ") + ")"
}

func (k *asker) prompt(ctx context.Context, q question) error {
	if len(q.choices) > 0 {
		fmt.Fprintln(k.out)
	}
	for i, c := range q.choices {
		fmt.Fprintln(k.out, view.Clean(strings.TrimRight(fmt.Sprintf("  %d) %s  %s", i+1, c.value, c.note), " ")))
	}
	preset, shown := q.fallback+q.suggestion, ""
	if preset != "" {
		shown = " [" + preset + "]"
	}
	for {
		fmt.Fprint(k.out, view.Clean(q.text+shown)+": ")
		answer, err := k.readLine(ctx)
		if err != nil {
			fmt.Fprintln(k.out)
			return AnswerError("the questions were not all answered, so nothing was written")
		}
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(q.choices) {
			answer = q.choices[n-1].value
		} else if answer == "" {
			answer = preset
		}
		if err = q.accept(answer); err == nil {
			return nil
		}
		fmt.Fprintln(k.out, "  "+view.Clean(err.Error()))
	}
}

// readLine returns on an interrupt too, which a read of a terminal does not.
func (k *asker) readLine(ctx context.Context) (string, error) {
	lines := make(chan string, 1)
	go func() {
		defer close(lines)
		if line, err := k.in.ReadString('\n'); err == nil {
			lines <- strings.TrimSpace(line)
		}
	}()
	select {
	case line, ok := <-lines:
		if !ok {
			return "", io.EOF
		}
		return line, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// failure names every missing flag at once.
func (k *asker) failure() error {
	if k.err == nil && len(k.missing) > 0 {
		return AnswerError("no questions can be asked without a terminal, or with --no-input; pass these flags:\n" + strings.Join(k.missing, "\n"))
	}
	return k.err
}

func number(into *int, least, most int) func(string) error {
	return func(answer string) error {
		n, err := strconv.Atoi(answer)
		if err != nil || n < least || n > most {
			return fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		*into = n
		return nil
	}
}

var errNotOffered = errors.New("that is not on offer")
