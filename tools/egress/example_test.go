package egress_test

import (
	"context"
	"fmt"

	"github.com/pulsegate/pulsegate/tools/egress"
)

func Example() {
	policy := egress.New(egress.Config{Hosts: []string{"*.wikipedia.org"}})
	access := policy.For(egress.Caller{}) // a tool would give its call.Host.Ask
	for _, host := range []string{"en.wikipedia.org", "elsewhere.example", "192.168.0.1"} {
		err := access.Admit(context.Background(), egress.Target{Host: host, Port: 443})
		fmt.Println(host, err == nil)
	}
	// Output:
	// en.wikipedia.org true
	// elsewhere.example false
	// 192.168.0.1 false
}
