package example;

import com.alibaba.csp.sentinel.Constants;
import com.alibaba.csp.sentinel.adapter.gateway.common.param.GatewayParamParser;
import com.alibaba.csp.sentinel.adapter.gateway.sc.ServerWebExchangeItemParser;
import com.alibaba.csp.sentinel.adapter.gateway.sc.api.GatewayApiMatcherManager;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.LinkedHashMap;
import java.util.Map;
import org.springframework.http.HttpCookie;
import org.springframework.http.HttpHeaders;
import org.springframework.http.server.RequestPath;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import org.springframework.web.server.ServerWebExchange;

/** Puts a request through the matchers and the parser of Sentinel's adapter for Spring Cloud Gateway. */
final class Gateway {
    /** The adapter is that of 1.6.3. This stands in for the way in which later ones find a cookie. */
    private static final class Since180 extends ServerWebExchangeItemParser {
        @Override
        public String getCookieValue(ServerWebExchange exchange, String name) {
            HttpCookie cookie = exchange.getRequest().getCookies().getFirst(name);
            return cookie == null ? null : cookie.getValue();
        }
    }

    private static final GatewayParamParser<ServerWebExchange> PARSER =
        new GatewayParamParser<>(Constants.SENTINEL_VERSION.matches("1\\.[67]\\..*") ? new ServerWebExchangeItemParser() : new Since180());

    /** Returns the resources that the request enters, its route and its API groups, with the arguments of each. */
    static Map<String, Object[]> resourcesOf(Probe.Calls calls) {
        ServerWebExchange exchange = exchange(calls);
        Map<String, Object[]> resources = new LinkedHashMap<>();
        resources.put(calls.resource, PARSER.parseParameterFor(calls.resource, exchange, rule -> rule.getResourceMode() == 0));
        GatewayApiMatcherManager.getApiMatcherMap().forEach((group, matcher) -> {
            if (matcher.test(exchange)) {
                resources.put(group, PARSER.parseParameterFor(group, exchange, rule -> rule.getResourceMode() == 1));
            }
        });
        return resources;
    }

    private static ServerWebExchange exchange(Probe.Calls calls) {
        HttpHeaders headers = new HttpHeaders();
        MultiValueMap<String, String> query = new LinkedMultiValueMap<>();
        MultiValueMap<String, HttpCookie> cookies = new LinkedMultiValueMap<>();
        String address = "127.0.0.1";
        switch (String.valueOf(calls.part)) {
            case "ip" -> address = calls.value;
            case "host" -> headers.add("Host", calls.value);
            case "header" -> headers.add("user", calls.value);
            case "query" -> query.add("user", calls.value);
            case "cookie" -> cookies.add("user", new HttpCookie("user", calls.value));
            default -> { }
        }
        ServerHttpRequest request = answering(ServerHttpRequest.class, Map.of(
            "getPath", RequestPath.parse(URI.create(calls.path), null), "getRemoteAddress", new InetSocketAddress(address, 1),
            "getHeaders", headers, "getQueryParams", query, "getCookies", cookies));
        ServerHttpResponse response = answering(ServerHttpResponse.class, Map.of("getCookies", new LinkedMultiValueMap<>()));
        return answering(ServerWebExchange.class, Map.of("getRequest", request, "getResponse", response));
    }

    private static <T> T answering(Class<T> type, Map<String, Object> answers) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (self, method, args) -> answers.get(method.getName())));
    }
}
