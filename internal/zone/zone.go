// Package zone finds time zones by their IANA names.
package zone

import (
	"fmt"
	"os"
	"path"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // containers often have no zone files
)

// loaded holds each *time.Location by its name. Load admits one spelling of a path, which bounds it.
var loaded sync.Map

// Load returns the zone with a name such as Europe/Paris. "" is the machine's.
func Load(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	if zone, ok := loaded.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || name != path.Clean(name) {
		return nil, fmt.Errorf("timezone %.64q is unknown; use a name such as Europe/Paris", name)
	}
	loaded.Store(name, zone)
	return zone, nil
}

// Local returns the name of the machine's zone, or "" if it has none that [Load] knows.
func Local() string {
	name, set := os.LookupEnv("TZ")
	if !set {
		name, _ = os.Readlink("/etc/localtime")
	}
	name = strings.TrimPrefix(name, ":")
	if _, rest, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = rest
	}
	if _, err := Load(name); err != nil {
		return ""
	}
	return name
}
