package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// setScalar reads text as whatever v holds. Its errors complete a sentence that begins with the text.
func setScalar(v reflect.Value, text string) error {
	if v.Kind() == reflect.String {
		v.SetString(text)
		return nil
	}
	var value any
	var err error
	switch word := strings.ToLower(strings.TrimSpace(text)); {
	case v.Type() == reflect.TypeFor[time.Duration]():
		value, err = parseDuration(word)
	case v.Kind() == reflect.Bool:
		value, err = parseBool(word)
	case v.CanInt():
		value, err = parseWhole(word)
	case v.CanFloat():
		value, err = parseNumber(word)
	default:
		err = fmt.Errorf("cannot be read as %s", v.Type())
	}
	if err != nil {
		return err
	}
	v.Set(reflect.ValueOf(value).Convert(v.Type()))
	return nil
}

// parseDuration takes a bare number as seconds.
func parseDuration(word string) (time.Duration, error) {
	if seconds, err := parseNumber(word); err == nil {
		word = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	duration, err := time.ParseDuration(word)
	if err != nil {
		return 0, errors.New("is not a duration such as 90s, 1h30m or 48h")
	}
	return duration, nil
}

func parseBool(word string) (bool, error) {
	switch word {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

// parseWhole takes 1e6 and 32000.0, but not 128.000, which may well mean 128000.
func parseWhole(word string) (int64, error) {
	number, err := parseNumber(strings.ReplaceAll(word, "_", ""))
	if err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 || strings.HasSuffix(word, ".000") {
		return 0, errors.New("is not a whole number such as 128000")
	}
	return int64(number), nil
}

func parseNumber(word string) (float64, error) {
	number, err := strconv.ParseFloat(word, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, errors.New("is not a number such as 0.7")
	}
	return number, nil
}
