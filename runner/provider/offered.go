package provider

import "context"

// Offered returns the names of the models that the server lists.
func (m *Model) Offered(ctx context.Context) (names []string, err error) {
	all, err := m.list(ctx)
	for _, entry := range all {
		names = append(names, entry.ID)
	}
	return names, err
}
