package session

import "slices"

func find[T any](list []T, match func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return item, false
}

// without and keepLast leave list as it is, since older snapshots share it.

func without[T any](list []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), match)
}

func keepLast[T any](list []T, item T, limit int) []T {
	return append(slices.Clone(list[max(0, len(list)+1-limit):]), item)
}
