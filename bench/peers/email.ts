// Think imports `cloudflare:email`, which bare workerd lacks. No workload uses it.
export class EmailMessage {}
