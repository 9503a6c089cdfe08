- group: cache.example.com
  version: v1alpha1
  kind: Memcached
  defaults: {size: 1}
  vars: {image: "memcached:1.6"}
  templates: templates/
  status: {size: "${spec.size}"}
