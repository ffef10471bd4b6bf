package numfmt

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/nfp"
)

// number shows a value that is not negative.
func number(tokens []nfp.Token, value float64) string {
	tokens, value = scale(tokens, value)
	switch {
	case has(tokens, nfp.TokenTypeFraction) && places(tokens) != "":
		return fraction(tokens, value)
	case has(tokens, nfp.TokenTypeExponential):
		return scientific(tokens, value)
	case places(tokens) != "":
		return decimal(tokens, value)
	}
	var out strings.Builder
	for _, t := range tokens {
		if t.TType == nfp.TokenTypeGeneral {
			out.WriteString(general(value))
		}
		out.WriteString(literal(t))
	}
	return out.String()
}

func isPlace(t nfp.Token) bool {
	return t.TType == nfp.TokenTypeZeroPlaceHolder || t.TType == nfp.TokenTypeHashPlaceHolder || t.TType == nfp.TokenTypeDigitalPlaceHolder
}

// places returns the places for digits, such as "###0".
func places(tokens []nfp.Token) string {
	var all strings.Builder
	for _, t := range tokens {
		if isPlace(t) {
			all.WriteString(t.TValue)
		}
	}
	return all.String()
}

// scale applies percent signs, and the commas after the digits that each stand for a thousand.
func scale(tokens []nfp.Token, value float64) (rest []nfp.Token, scaled float64) {
	afterDigits := false
	for i, t := range tokens {
		if t.TType == nfp.TokenTypePercent {
			value *= 100
		}
		if afterDigits && t.TValue == "," && (i+1 == len(tokens) || !isPlace(tokens[i+1])) {
			value /= 1000
			continue
		}
		rest, afterDigits = append(rest, t), isPlace(t)
	}
	return rest, value
}

func decimal(tokens []nfp.Token, value float64) string {
	point := index(tokens, nfp.TokenTypeDecimalPoint)
	after := places(tokens[point:])
	exact, ok := new(big.Rat).SetString(general(value)) // so that 1.005 rounds up, as it reads
	if !ok {
		return general(value)
	}
	whole, digits, _ := strings.Cut(exact.FloatString(len(after)), ".")
	digits = digits[:max(len(strings.TrimRight(digits, "0")), strings.LastIndex(after, "0")+1)]

	var out strings.Builder
	out.WriteString(integer(tokens[:point], whole))
	for _, t := range tokens[point:] {
		if isPlace(t) {
			n := min(len(t.TValue), len(digits))
			out.WriteString(digits[:n])
			digits = digits[n:]
		}
		out.WriteString(literal(t))
	}
	return out.String()
}

// integer fills the places from the right. The first takes all digits that are left.
func integer(tokens []nfp.Token, digits string) string {
	digits = strings.TrimLeft(digits, "0")
	all := places(tokens)
	digits = strings.Repeat("0", max(len(strings.TrimLeft(all, "#?"))-len(digits), 0)) + digits
	first := slices.IndexFunc(tokens, isPlace)
	grouped := has(tokens, nfp.TokenTypeThousandsSeparator)

	var parts []string
	if first < 0 {
		parts = append(parts, digits)
	}
	for i, t := range slices.Backward(tokens) {
		switch {
		case i == first && grouped:
			parts = append(parts, group(digits))
		case i == first:
			parts = append(parts, digits)
		case isPlace(t) && !grouped:
			cut := max(len(digits)-len(t.TValue), 0)
			parts, digits = append(parts, digits[cut:]), digits[:cut]
		default:
			parts = append(parts, literal(t))
		}
	}
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

func group(digits string) string {
	if len(digits) <= 3 {
		return digits
	}
	return group(digits[:len(digits)-3]) + "," + digits[len(digits)-3:]
}

func scientific(tokens []nfp.Token, value float64) string {
	e := index(tokens, nfp.TokenTypeExponential)
	mantissa := tokens[:e]
	point := index(mantissa, nfp.TokenTypeDecimalPoint)
	_, power, _ := strings.Cut(strconv.FormatFloat(value, 'e', len(places(mantissa[point:])), 64), "e")
	exponent, _ := strconv.Atoi(power)
	step := max(len(places(mantissa[:point])), 1) // 3 for engineers
	exponent -= (exponent%step + step) % step
	sign := strings.Trim(tokens[e].TValue, "Ee-")
	if exponent < 0 {
		sign = "-"
	}
	return decimal(mantissa, value/math.Pow10(exponent)) + "E" + sign + integer(tokens[e+1:], strconv.Itoa(max(exponent, -exponent)))
}

func fraction(tokens []nfp.Token, value float64) string {
	bar := index(tokens, nfp.TokenTypeFraction)
	whole := 0.0
	if bar > 0 && places(tokens[:bar-1]) != "" {
		whole, value = math.Modf(value)
	}
	miss := func(denominator float64) float64 { return math.Abs(value - math.Round(value*denominator)/denominator) }
	denominator := 1.0
	if fixed := index(tokens, nfp.TokenTypeDenominator); fixed < len(tokens) {
		n, _ := strconv.Atoi(tokens[fixed].TValue)
		denominator = float64(cmp.Or(n, 1))
	} else {
		for d := 2.0; d < math.Pow10(min(len(places(tokens[bar:])), 4)); d++ {
			if miss(d) < miss(denominator)-1e-12 {
				denominator = d
			}
		}
	}
	switch numerator := math.Round(value * denominator); {
	case numerator == 0 || numerator == denominator:
		return general(whole + numerator/denominator)
	case whole == 0:
		return fmt.Sprintf("%.0f/%.0f", numerator, denominator)
	default:
		return fmt.Sprintf("%.0f %.0f/%.0f", whole, numerator, denominator)
	}
}
